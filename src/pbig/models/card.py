"""The `README.md` of a model folder."""

from pbig.models.manifest import Manifest


def model_card(manifest: Manifest, origin: str) -> str:
    facts = [
        f"Images: {manifest.image_size}×{manifest.image_size}",
        f"Noise: {manifest.noise_dim} values, {manifest.prior} prior",
        *(f"Attribute `{a.name}`: {', '.join(a.values)}" for a in manifest.attributes),
        *([f"Condition: {manifest.conditioning.kind}"] if manifest.conditioning else []),
    ]
    sections = [
        f"# {manifest.name}",
        manifest.description,
        "\n".join(f"- {fact}" for fact in facts),
        f"## Origin\n\n{origin}",
        manifest.credit and f"## Credit\n\n{manifest.credit}",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
