"""MATLAB files, in which hyperspectral scenes and their truth are often shared."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from rasterio import Affine

from geomir.bags import Reading
from geomir.errors import InputError, blaming, listing
from geomir.readers import wavelengths
from geomir.readers.dates import raster_time
from geomir.readers.placing import Placement
from geomir.readers.scene import Scene
from geomir.readers.stored import Band, Plane, stored_scene

SUFFIXES = (".mat",)

_WAVELENGTHS = r"(.*\.)?(wave_?lengths?.*|wv?ls?|wav|waves?|lambdas?|bands?_?cent\w*)"
_VALIDITY = r"(.*\.)?(valid\w*|mask_sub)"
"""Masks in which 1 is a pixel that was measured, not a target."""


class NoCube(InputError):
    """A sound file holds something else, such as truth or signatures."""


def variables(path: Path) -> dict[str, Any]:
    """Give the arrays by name, with a struct's as ``name.field``. Cubes of v7.3 stay on disk."""
    with blaming(path):
        if not h5py.is_hdf5(path):
            return dict(_flattened(scipy.io.loadmat(path, simplify_cells=True)))
        with h5py.File(path) as file:
            return {
                name: _OnDisk.of(path, own) if own.ndim == 3 else own[()].T.squeeze()
                for name, own in _flattened(file)
                if own.dtype.kind in "fiu" and own.attrs.get("MATLAB_class") != b"char"
            }


def is_validity(name: str) -> bool:
    return bool(re.fullmatch(_VALIDITY, name, re.IGNORECASE))


def open_unplaced(path: Path, reading: Reading) -> tuple[Scene, Placement]:
    """Open the file's largest ``(row, column, band)`` array."""
    found = {name: own for name, own in variables(path).items() if own.dtype.kind in "fiu"}
    sizes = {name: np.prod(own.shape) for name, own in found.items() if len(own.shape) == 3}
    if not sizes:
        raise NoCube(f"{path} holds no array of rows, columns and bands, only {described(found)}.")
    if len(largest := [name for name in sizes if sizes[name] == max(sizes.values())]) > 1:
        raise InputError(f"{path} holds the cubes {listing(largest)}. Save each on its own.")
    cube = found[largest[0]]
    rows, cols, count = cube.shape
    masks = [own for name, own in found.items() if is_validity(name) and own.shape == (rows, cols)]
    planes = partial(_read, cube, masks[0] if masks else None)
    bands = [Band(f"band_{n + 1}", Plane(planes, n), dtype=cube.dtype.name) for n in range(count)]
    centres = (
        wavelengths.nanometres(own)
        for name, own in found.items()
        if own.shape == (count,) and re.fullmatch(_WAVELENGTHS, name, re.IGNORECASE)
    )
    scene = stored_scene(
        str(path),
        wavelengths.at_wavelengths(bands, next(centres, None)),
        shape=(rows, cols),
        block=getattr(cube, "block", (1, cols)),
        when=raster_time(path, {}, reading.time_pattern),
        reading=reading,
    )
    return scene, Placement(None, Affine.identity())


def described(found: Mapping[str, Any]) -> str:
    sizes = (f"{name} ({' by '.join(map(str, own.shape)) or 1})" for name, own in found.items())
    return listing(sizes) or "nothing"


def _read(cube: Any, valid: np.ndarray | None, rows: slice, cols: slice) -> np.ndarray:
    planes = np.moveaxis(cube[rows, cols], 2, 0)
    if valid is None:
        return planes
    return np.ma.masked_array(planes, np.broadcast_to(valid[rows, cols] == 0, planes.shape))


def _flattened(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in group:
        # A link in an HDF5 file could lead into another file, or round in a circle.
        linked = isinstance(group, h5py.Group) and not isinstance(
            group.get(name, getlink=True), h5py.HardLink
        )
        if linked or name.startswith(("__", "#")) or prefix.count(".") > 4:
            continue
        if isinstance(own := group[name], Mapping):
            yield from _flattened(own, f"{prefix}{name}.")
        elif isinstance(own, np.ndarray | h5py.Dataset):
            yield prefix + name, own


@dataclass(frozen=True)
class _OnDisk:
    """A cube in an HDF5 file, where MATLAB keeps its axes in reverse."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    block: tuple[int, int]

    @classmethod
    def of(cls, path: Path, dataset: h5py.Dataset) -> "_OnDisk":
        _, wide, tall = dataset.chunks or (1, 1, dataset.shape[2])
        return cls(path.absolute(), dataset.name, dataset.shape[::-1], dataset.dtype, (tall, wide))

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        with blaming(self.path), h5py.File(self.path) as file:
            return file[self.name][:, window[1], window[0]].T
