from itertools import count

import pytest
import torch

from pbig.models.folder_model import FolderModel
from pbig.models.importing.add import import_model
from pbig.models.importing.files import import_file
from pbig.models.importing.options import Options


@pytest.fixture
def add(tmp_path):
    """Imports a source, or content that is first saved as a checkpoint."""
    numbers = count()

    def add(source, **options):
        """What the command would print about the source is left in `add.said`."""
        (scratch := tmp_path / f"scratch-{next(numbers)}").mkdir()
        if not isinstance(source, str | type(tmp_path)):
            torch.save(source, tmp_path / "net.pt")
            source = tmp_path / "net.pt"
        folder, add.said = import_model("net", str(source), Options(**options), scratch)[:2]
        return FolderModel(folder)

    return add


@pytest.fixture
def read(tmp_path):
    """Like `add`, but gives what the importer read, with no folder written and no checks."""
    numbers = count()

    def read(content, **options):
        (scratch := tmp_path / f"read-{next(numbers)}").mkdir()
        if not isinstance(content, type(tmp_path)):
            torch.save(content, scratch / "net.pt")
            content = scratch / "net.pt"
        return import_file(content, scratch, Options(**options))

    return read
