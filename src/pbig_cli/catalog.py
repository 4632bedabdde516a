"""The models in this machine's PBIG_HOME."""

from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings, load_settings


def open_catalog() -> Catalog:
    return Catalog(load_settings(Settings))
