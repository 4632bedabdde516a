"""Vision networks that others trained on ImageNet, from the model hub."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from pbig.errors import UnavailableError

# The mean and deviation that their inputs are normalised by.
IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]


def hub_weights(repository: str, setting: str) -> Path:
    """`setting` is the variable that names a local copy instead."""
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:
        raise UnavailableError(
            f"can't download {repository} ({type(error).__name__}). Set {setting} to a local copy"
        ) from error
