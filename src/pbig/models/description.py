"""A model's manifest in a few words, for the command line."""

from pbig.models.manifest import Manifest


def latent_of(manifest: Manifest) -> str:
    """A prompt is stored in the latent, but is no value that a search moves."""
    space = manifest.space
    return f"{space.noise_dim:,} {space.prior} values{' and a prompt' * space.prompted}"


def sampling_of(manifest: Manifest) -> str:
    """How a diffusion model draws. Empty for any other."""
    if (built := manifest.architecture).kind != "diffusers":
        return ""
    guidance = "" if built.guidance is None else f" with guidance {built.guidance:g}"
    return f"{built.steps} step{'s' * (built.steps > 1)}{guidance}"


def conditions_of(manifest: Manifest) -> list[str]:
    given = [manifest.conditioning.key] if manifest.conditioning else []
    return [*(attribute.name for attribute in manifest.attributes), *given]
