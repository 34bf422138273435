"""Rasters as downloaded, opened lazily as Scenes."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr

from geomir.bags import Reading, Tally
from geomir.errors import InputError, counted, listing
from geomir.files import PathLike, as_list, find_files, is_url
from geomir.readers import envi, geotiff, lone, matlab, stac
from geomir.readers.arrays import array_sources
from geomir.readers.copies import without_copies
from geomir.readers.formats import readers_with
from geomir.readers.scene import Scene
from geomir.readers.source import Source, in_order
from geomir.web import Url

Rasters = PathLike | xr.Dataset | xr.DataArray | list[Any] | tuple[Any, ...]
"""Files, folders, globs, URLs of GeoTIFFs, STAC items or xarray objects."""

READERS = readers_with("find_sources")
SUFFIXES = tuple(dict.fromkeys(suffix for reader in READERS for suffix in reader.SUFFIXES))


def reader_of(path: Path, reading: Reading) -> ModuleType | None:
    for reader in READERS:
        claims = getattr(reader, "claims", None)
        if claims(path, reading) if claims else path.suffix.lower() in reader.SUFFIXES:
            return reader
    return None


def find_sources(
    rasters: Rasters, reading: Reading, left_out: Tally, without: Collection[Path] = ()
) -> list[Source]:
    """List the scenes in `rasters`, in order of time, and count the files that hold none."""
    given = as_list(rasters)
    names = [item for item in given if isinstance(item, str | os.PathLike)]
    skipped = {path.resolve() for path in without}
    paths = envi.by_header(find_files(name for name in names if not is_url(name)))
    paths = [own for own in paths if own.resolve() not in skipped]
    assets, described = stac.saved_assets(paths, left_out)
    assets += _stac_assets(given)
    files: dict[ModuleType | None, list[Any]] = defaultdict(list)
    files[geotiff] += [Url(str(name)) for name in dict.fromkeys(names) if is_url(name)]
    for path in paths:
        if path not in described and not path.name.endswith(stac.ENDING):
            files[reader_of(path, reading)].append(path)
    sources = stac.find_sources(assets, reading, left_out) if assets else []
    for reader in READERS:
        own = without_copies(files[reader], left_out, may_differ=False)
        sources += reader.find_sources(own, reading, left_out)
    for number, item in enumerate(given, start=1):
        if isinstance(item, xr.Dataset | xr.DataArray):
            name = str(item.attrs.get("name", f"xarray object {number}"))
            sources += array_sources(item, name, reading)
    if not all(source.is_map for source in sources):
        maps = [Path(source.name).name for source in sources if source.is_map]
        left_out.add_named("file", "holding a map made by geomir", maps)
        sources = [source for source in sources if not source.is_map]
    others = [path.name for path in files[None] if path.suffix.lower() not in lone.SIDECARS]
    left_out.add_named("file", "in no raster format that geomir reads", others)
    if not sources:
        raise InputError(
            "\n".join([f"No raster that geomir reads is in {listing(names)}.", *left_out.lines()])
        )
    _refuse_several_products(sources)
    return in_order(sources)


def _stac_assets(given: list[Any]) -> list[stac.Asset]:
    assets = []
    for item in given:
        if isinstance(item, stac.Asset):
            assets.append(item)
        elif type(item).__module__.startswith("pystac"):
            each = item if isinstance(item, Iterable) else [item]
            assets += [asset for own in each for asset in stac.assets_of(own)]
        elif not isinstance(item, str | os.PathLike | xr.Dataset | xr.DataArray):
            raise InputError(f"A {type(item).__name__} is no raster. Pass paths or xarray objects.")
    return assets


def _refuse_several_products(sources: list[Source]) -> None:
    counts = Counter(source.product for source in sources if source.product)
    if len(counts) > 1:
        first = next(source for source in sources if source.product)
        products = (f"{name} ({counted(n, 'scene')})" for name, n in sorted(counts.items()))
        pattern = Path(first.name).parent / f"*{first.product}*"
        raise InputError(
            f"The rasters are of {len(counts)} products, and bags are made from one: "
            f"{listing(products)}. "
            f'Name the files of one, like "{pattern}".'
        )
    # A product's name brings its scale, so a date without it would be 10,000 times its neighbours.
    dated = [source for source in sources if not (source.coarse or np.isnat(source.time))]
    if counts and (unnamed := [source.name for source in dated if not source.product]):
        raise InputError(
            f"{listing(unnamed, 3)} does not name its product, and the other rasters are "
            f"{listing(counts)}. If it is too, put that in its name. If not, leave it out."
        )


def open_scene(path: PathLike, **reading: Any) -> Scene:
    """Open one raster as a lazy `xarray.Dataset` of calibrated bands.

    A MODIS granule finds its geolocation and cloud mask in the same folder. An ENVI or MATLAB
    file need not be georeferenced. `nodata`, `scale`, `offset` and `crs` replace tags that are
    absent or wrong.
    """
    options = Reading.from_options(**reading)
    files = [] if is_url(path) else envi.by_header(find_files([path]))
    if len(files) == 1 and files[0].suffix.lower() in envi.SUFFIXES + matlab.SUFFIXES:
        return lone.open_file(files[0], options)
    sources = find_sources(path, options, Tally())
    if len(sources) > 1:
        raise InputError(f"{listing([path])} holds {len(sources)} scenes. Name one file.")
    return sources[0].open()
