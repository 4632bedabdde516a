from itertools import count

import pytest
import torch

from pbig.models.folder_model import FolderModel
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options


@pytest.fixture
def add(tmp_path):
    """Imports a source, or content that is first saved as a checkpoint."""
    numbers = count()

    def add(source, **options):
        (scratch := tmp_path / f"scratch-{next(numbers)}").mkdir()
        if not isinstance(source, str | type(tmp_path)):
            torch.save(source, tmp_path / "net.pt")
            source = tmp_path / "net.pt"
        return FolderModel(import_model("net", str(source), Options(**options), scratch)[0])

    return add
