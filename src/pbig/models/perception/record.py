"""What an embedding's file says about how it was learned. Reading that needs no torch."""

from pbig.search.learned import LearnedArtifact

SAMPLES_TENSOR = "samples"


def samples_of(embedding: LearnedArtifact) -> int | None:
    """How many pictures it was learned from. Not every file says."""
    from safetensors.numpy import load  # The orchestrator's image has none, and loads the CLI.

    stored = load(embedding.file).get(SAMPLES_TENSOR)
    return None if stored is None else int(stored)
