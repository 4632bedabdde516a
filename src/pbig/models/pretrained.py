"""Networks that others trained, from the model hub."""

from pathlib import Path

import huggingface_hub  # It loads each of its parts when that is first used.
import torch

from pbig.errors import UnavailableError

# The mean and deviation that their inputs are normalised by.
IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]


def hub_weights(repository: str, setting: str) -> Path:
    """`setting` is the variable that names a local copy instead."""
    return hub_file(repository, "model.safetensors", f"Set {setting} to a local copy")


def hub_file(repository: str, name: str, advice: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:
        raise UnavailableError(
            f"can't download {name} of {repository} ({type(error).__name__}). {advice}"
        ) from error
