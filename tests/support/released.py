"""What 0.2.0 bundled, and every installation of it has among its artifacts."""

from pbig.search.learned import LearnedArtifact
from tests.support.processes import CHECKOUT

FACES_EMBEDDING = LearnedArtifact(
    "embedding",
    "4d0091d22d3a4afd3bc9b7f84edc6e98",
    (CHECKOUT / "tests/data/faces-embedding-0.2.0.safetensors").read_bytes(),
)
