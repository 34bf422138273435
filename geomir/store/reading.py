"""Opening a store lazily, after checking that all of it is there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import zarr

from geomir.bags import Bags, Recipe, Tally
from geomir.bags.covariates import conformed
from geomir.errors import InputError, blaming
from geomir.files import PathLike, as_path
from geomir.store import layout, origins

_REMEDY = "Copy or make it again."


def open_bags(path: PathLike) -> Bags:
    """Open a bag store. Its table is read at once, and its pixels when they are asked for."""
    path = as_path(path, "Bags, or the path of a store,")
    if not layout.is_store(path):
        if path.suffix == ".safetensors":
            raise InputError(f"{path} is a model, where bags are needed. Check the order.")
        cause = "is not a bag store" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Make one with geomir bag.")
    with blaming(path, _REMEDY):
        group = zarr.open_group(path.absolute(), mode="r", use_consolidated=False)
        attributes: dict[str, Any] = dict(group.attrs)
        if attributes[layout.VERSION_KEY] > layout.FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer geomir. Upgrade to open it.")
        recipe = Recipe.model_validate_json(attributes["recipe"])
        left_out = Tally.from_json(attributes["left_out"])
        _whole(group, "feature", path)
        table = pd.DataFrame({name: _column(group, name, path) for name in attributes["columns"]})
        rows: dict[str, Any] = {
            name: _Rows(_whole(group, name, path), path)
            for name in attributes.get("instance_arrays", layout.PIXEL_ARRAYS)
        }
        if {own.shape[0] for own in rows.values()} != {table["count"].sum()}:
            raise ValueError("its counts do not add up to its pixels")
        if recipe.covariates:
            stored = {
                own.name: _column(group, layout.covariate_array(number), path)
                for number, own in enumerate(recipe.covariates)
            }
            rows["covariates"] = conformed(pd.DataFrame(stored), recipe.covariates, str(path))
        scenes = {}
        if recipe.kind == "chips":
            own = {key: _whole(group, f"{origins.GROUP}/{key}", path) for key in origins.ARRAYS}
            listed: Any = group[origins.GROUP].attrs["scenes"]
            scenes = origins.decode(listed, {key: np.asarray(own[key][:]) for key in own}, path)
        about: dict[str, Any] = {"recipe": recipe, "left_out": left_out, "scenes": scenes}
        return Bags(table=table, feature_names=recipe.feature_names, **rows | about)


@dataclass(frozen=True)
class _Rows:
    array: zarr.Array
    path: Path

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def chunk_rows(self) -> int:
        return self.array.chunks[0]

    def __getitem__(self, rows: Any) -> Any:
        with blaming(self.path, _REMEDY):
            values = np.asarray(self.array.oindex[rows])
        return values.astype(object) if values.dtype.kind == "T" else values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def _whole(group: zarr.Group, name: str, path: Path) -> zarr.Array:
    array = group.get(name)
    if not isinstance(array, zarr.Array):
        raise ValueError(f"{name} is missing")
    for chunk in np.ndindex(array.cdata_shape):
        key = f"{name}/{array.metadata.encode_chunk_key(chunk)}"
        if not (path / key).is_file():
            raise ValueError(f"{key} is missing")
    return array


def _column(group: zarr.Group, name: str, path: Path) -> Any:
    values = np.asarray(_whole(group, name, path)[:])
    if name == "time":
        return values.view(layout.TIME_UNIT)
    return pd.array(values.astype(object), "str") if values.dtype.kind in "OT" else values
