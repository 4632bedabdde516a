import asyncio

from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.runtime.compute import CPU
from pbig.runtime.settings import Settings
from pbig_generator.model_cache import ModelCache
from pbig_generator.settings import GeneratorSettings


async def test_models_take_turns_within_the_budget(tmp_path, faces, variant):
    catalog = Catalog(Settings(home=tmp_path))
    first, second = faces.version, catalog.store(read_folder(variant))
    for megabytes, kept in ((3 * faces.nbytes >> 20, 2), (3 * faces.nbytes >> 21, 1), (1, 1)):
        shelf = ModelCache(catalog, GeneratorSettings(model_megabytes=megabytes), CPU)
        model, twin = await asyncio.gather(shelf.get(first), shelf.get(first))
        await shelf.get(second)
        assert (model is twin, shelf.nbytes) == (True, kept * faces.nbytes)
        assert (await shelf.get(first) is model) == (kept == 2)
