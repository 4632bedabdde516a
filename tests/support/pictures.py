"""Picture files that Pillow can't write."""

import base64
import struct
import zlib

import numpy as np

# 64×64, stored red on the left and blue on the right, and marked as a phone marks a portrait.
# Upright, it is red above blue. pi-heif only decodes, so this was encoded once with x265.
TURNED_HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAABxQABAAAAAAAAAC4AAgAAAAAB8wABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADA"
    "aXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAr"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAAB"
    "AA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEF"
    "gQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAFptZGF0AAAAKigBrwngIzaiP//70X3//tzHof61tLSf/62D"
    "H3+pLB//yCsdWPSv/7f/4AAAAAZFeGlmAABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA=="
)


def tiff(levels, deflate=False, white_is_zero=False, bits=None):
    """A grey TIFF with an array's own type and byte order. `bits` packs unsigned levels."""
    order = ">" if levels.dtype.byteorder == ">" else "<"
    data = levels.tobytes()
    if bits:
        data = np.packbits(levels[..., None] >> np.arange(bits)[::-1] & 1).tobytes()
    data = zlib.compress(data) if deflate else data
    tags = {
        256: levels.shape[1],
        257: levels.shape[0],
        258: bits or 8 * levels.itemsize,
        259: 8 if deflate else 1,
        262: int(not white_is_zero),
        273: 8 + 2 + 12 * 9 + 4,
        278: levels.shape[0],
        279: len(data),
        339: "uif".index(levels.dtype.kind) + 1,
    }
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, n, 0) for tag, n in tags.items())
    start = (b"MM" if order == ">" else b"II") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return start + entries + bytes(4) + data
