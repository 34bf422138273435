"""Bags on disk: a Zarr group holding a CF contiguous ragged array."""

from geomir.store.layout import is_store
from geomir.store.reading import open_bags
from geomir.store.writing import check_target, new_store, save_bags

__all__ = ["check_target", "is_store", "new_store", "open_bags", "save_bags"]
