"""Streaming bags into a store, which appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from geomir import __version__
from geomir.bags import Bags, Origin, Quantity, Recipe, Tally, covariates
from geomir.errors import InputError, OutputError
from geomir.files import PathLike, as_path, refuse_existing, staged
from geomir.store import layout, origins

_CHUNK_VALUES = 1 << 19


def check_target(path: Path, *, overwrite: bool) -> None:
    refuse_existing([path], overwrite)
    if path.exists() and not layout.is_store(path):
        raise OutputError(
            f"{path} is not a bag store, so it is not replaced. Choose another --out."
        )


@contextmanager
def new_store(path: Path, *, overwrite: bool) -> Iterator["StoreWriter"]:
    check_target(path, overwrite=overwrite)
    path = path.resolve()
    with staged(path.parent, overwrite=overwrite) as scratch:
        yield StoreWriter(scratch / path.name, path)


def save_bags(bags: Bags, out: PathLike, *, overwrite: bool = False) -> None:
    """Write bags as a store. Plain arrays become bags of a table."""
    if not (isinstance(bags, Bags) and len(bags)):
        raise InputError("There are no bags to save. Pass the Bags first, and then the path.")
    if not (recipe := bags.recipe):
        recipe = Recipe(
            kind="table",
            features=tuple(Quantity(name=name) for name in bags.feature_names),
            label=None if np.isnan(bags.labels).all() else Quantity(name="label"),
            covariates=covariates.described(bags.covariates),
            pixels=None,
            min_pixels=1,
            seed=0,
        )
        nowhere = np.full(bags.counts.sum(), np.nan)
        table = bags.table.assign(bag_lon=np.nan, bag_lat=np.nan)
        bags = replace(bags, table=table, lon=nowhere, lat=nowhere)
    with new_store(as_path(out), overwrite=overwrite) as store:
        for chunk in bags.chunks():
            store.add(chunk)
        store.finish(recipe, bags.left_out)


class StoreWriter:
    """Takes bags a few at a time, and holds at most about a chunk of pixels."""

    def __init__(self, path: Path, final: Path) -> None:
        self._final = final
        self._scenes: dict[str, Origin] = {}
        self._group = zarr.create_group(path, zarr_format=3)
        self._arrays: dict[str, zarr.Array] = {}
        self._waiting: list[Bags] = []
        self._waiting_values = 0
        self._tables: list[pd.DataFrame] = []
        self._covariates: list[pd.DataFrame] = []
        self._instance_arrays: list[str] = []

    def add(self, bags: Bags) -> None:
        self._waiting.append(bags)
        self._scenes |= bags.scenes
        self._waiting_values += int(np.prod(bags.features.shape))
        if self._waiting_values >= 4 * _CHUNK_VALUES:
            self._flush()

    def finish(self, recipe: Recipe, left_out: Tally) -> None:
        self._flush()
        table = pd.concat(self._tables, ignore_index=True)
        for name, column in table.items():
            values = column.to_numpy()
            if values.dtype.kind == "M":
                values = values.astype(layout.TIME_UNIT).view(np.int64)
            self._append(str(name), values, ("bag",))
        facts = covariates.joined(self._covariates) if self._covariates else pd.DataFrame()
        for number, (name, column) in enumerate(facts.items()):
            self._append(layout.covariate_array(number), column.to_numpy(), ("bag",))
            self._arrays[layout.covariate_array(number)].attrs["long_name"] = str(name)
        self._append("feature", np.array(recipe.feature_names, object), ("feature",))
        if self._scenes:
            listed, arrays = origins.encode(self._scenes, self._final)
            self._group.create_group(origins.GROUP, attributes={"scenes": listed})
            for name, dims in origins.ARRAYS.items():
                self._append(f"{origins.GROUP}/{name}", arrays[name], dims)
        self._group.update_attributes(
            {
                layout.VERSION_KEY: layout.FORMAT_VERSION,
                "geomir_version": __version__,
                "recipe": recipe.model_dump_json(),
                "left_out": left_out.to_json(),
                "columns": list(table.columns),
                "instance_arrays": list(self._instance_arrays),
            }
        )

    def _flush(self) -> None:
        if not self._waiting:
            return
        bags = Bags.concat(self._waiting)
        self._waiting, self._waiting_values = [], 0
        self._tables.append(bags.table)
        self._covariates += [] if bags.covariates is None else [bags.covariates]
        self._instance_arrays = list(bags.instance_arrays())
        for name, values in bags.instance_arrays().items():
            second = [layout.SECOND_DIMENSION[name]] if values.ndim > 1 else []
            self._append(name, values, ("instance", *second))

    def _append(self, name: str, values: np.ndarray, dims: tuple[str, ...]) -> None:
        if name not in self._arrays:
            width = values.shape[1:]
            rows = _CHUNK_VALUES // max(8, int(np.prod(width)))
            self._arrays[name] = self._group.create_array(
                name,
                shape=(0, *width),
                chunks=(max(rows, 1), *width),
                dtype=str if values.dtype.kind in "OT" else values.dtype,
                dimension_names=dims,
                attributes=layout.ATTRIBUTES.get(name, {}),
                compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
                # Zarr reads a missing chunk as zeros. With all of them written, a gap is damage.
                config={"write_empty_chunks": True},
            )
        self._arrays[name].append(values)
