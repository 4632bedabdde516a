import pytest
from PIL import Image


@pytest.fixture
def pictures(tmp_path):
    """Two red squares and two blue ones, with their labels."""
    folder = tmp_path / "pictures"
    folder.mkdir()
    colours = ["red", "blue"] * 2
    for i, colour in enumerate(colours):
        Image.new("RGB", (40 + i, 40), colour).save(folder / f"{i}.png")
    rows = "".join(f"{i}.png,{colour}\n" for i, colour in enumerate(colours))
    (folder / "metadata.csv").write_text(f"file_name,colour\n{rows}")
    return folder
