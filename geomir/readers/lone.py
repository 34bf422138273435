"""Files that are each a scene of their own, and need have no place on Earth."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geomir.bags import Reading, Tally
from geomir.errors import InputError, listing
from geomir.files import as_list, find_files
from geomir.readers import arrays, cubes, envi
from geomir.readers.copies import without_copies
from geomir.readers.formats import readers_with
from geomir.readers.placing import placed
from geomir.readers.scene import Scene
from geomir.readers.source import stamp_with_sidecars

SIDECARS = (".xml", ".met", ".ovr", ".tfw", ".prj", ".msk", ".sta", ".enp")

_READERS = {
    suffix: reader for reader in readers_with("open_unplaced") for suffix in reader.SUFFIXES
}
SUFFIXES = (*_READERS, *cubes.SUFFIXES)


@dataclass(frozen=True)
class Lone:
    name: str
    """What truth tables and outputs call it: its file's name, less the suffix."""
    origin: Any
    """A path or an array."""
    open: Callable[[], Scene]

    @property
    def on_disk(self) -> bool:
        return isinstance(self.origin, Path)

    @property
    def stamp(self) -> str | None:
        return stamp_with_sidecars(envi.files_of(self.origin)) if self.on_disk else None


def find_scenes(given: Any, reading: Reading, left_out: Tally) -> list[Lone]:
    """List files, folders, globs or arrays, or a mapping of names to files or arrays."""
    if isinstance(given, dict):
        return [lone(origin, reading, str(name)) for name, origin in given.items()]
    names = [item for item in as_list(given) if isinstance(item, str | os.PathLike)]
    paths = envi.by_header(find_files(names))
    others = [path.name for path in paths if path.suffix.lower() not in SUFFIXES + SIDECARS]
    left_out.add_named("file", "in no format of scene that geomir reads", others)
    known = [path for path in paths if path.suffix.lower() in SUFFIXES]
    scenes = [lone(path, reading) for path in without_copies(known, left_out, may_differ=True)]
    for number, item in enumerate(as_list(given), start=1):
        if not isinstance(item, str | os.PathLike):
            name = getattr(item, "attrs", {}).get("name", f"scene-{number}")
            scenes.append(lone(item, reading, scene_name(Path(str(name)))))
    if not scenes:
        lines = [f"No ENVI, GeoTIFF, MATLAB or NetCDF scene is in {listing(names) or 'the list'}."]
        if others:
            lines += [*left_out.lines(), "An ENVI data file needs its .hdr file beside it."]
        raise InputError("\n".join(lines))
    return scenes


def lone(origin: Any, reading: Reading, name: str | None = None) -> Lone:
    if isinstance(origin, str | os.PathLike):
        path, *others = envi.by_header(find_files([origin]))
        if others:
            raise InputError(f"{origin} is {len(others) + 1} files. Name one scene.")
        return Lone(name or scene_name(path), path, partial(open_file, path, reading))
    if not isinstance(origin, np.ndarray | xr.Dataset | xr.DataArray):
        raise InputError(f"A {type(origin).__name__} is no scene. Pass paths or arrays.")
    return Lone(str(name), origin, partial(arrays.lone_scene, origin, str(name), reading))


def scene_name(path: Path) -> str:
    """Reduce ``line4.img.hdr`` to ``line4``."""
    while path.suffix.lower() in filter(None, SUFFIXES + envi.DATA_SUFFIXES):
        path = path.with_suffix("")
    return path.name


def open_file(path: Path, reading: Reading) -> Scene:
    if path.suffix.lower() not in _READERS:
        return arrays.lone_scene(cubes.open_cube(path), str(path), reading)
    scene, placement = _READERS[path.suffix.lower()].open_unplaced(path, reading)
    return placed(scene, placement, reading) if placement.is_known(reading) else scene
