"""``data_catalog.yaml``: named sources of rasters, and how to read them."""

from geomir.catalog.loading import FILE_NAME, Catalog
from geomir.catalog.schema import Entry

__all__ = ["FILE_NAME", "Catalog", "Entry"]
