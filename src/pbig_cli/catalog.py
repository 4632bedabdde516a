"""The models among the artifacts that the settings name."""

from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings, load_settings


def open_catalog() -> Catalog:
    return Catalog(load_settings(Settings))
