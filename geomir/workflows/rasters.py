"""Deciding which rasters a job reads, and how: from its arguments, the catalog and a recipe."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import numpy as np
import shapely

from geomir import sphere
from geomir.bags import Reading, Tally
from geomir.bags.recipe import Masked
from geomir.catalog import Catalog, Wanted
from geomir.errors import InputError, UsageError, counted, listing
from geomir.files import as_list, find_files, is_url
from geomir.labels.sites import period_text
from geomir.labels.table_files import SUFFIXES as TABLES
from geomir.models.saving import is_model
from geomir.readers import SUFFIXES, Rasters, envi, find_sources, reader_of
from geomir.readers.modis import cloud_mask
from geomir.readers.modis.products import PLATFORMS
from geomir.readers.scene import Scene, outline
from geomir.readers.source import Source
from geomir.readers.stac import Asset, assets_of
from geomir.sampling.crop_mask import CropMasks

log = logging.getLogger("geomir")


class Chosen(NamedTuple):
    sources: list[Source]
    reading: Reading
    bands: Sequence[str] | None


class Search(NamedTuple):
    """What to ask of a source that is read in place."""

    stated: Wanted
    completed: Callable[[Wanted], Wanted]
    """Adds what the job's own labels say."""


def choose_rasters(
    rasters: Rasters | None,
    source: str | None,
    options: Reading,
    left_out: Tally,
    search: Search,
    recorded: Reading | None = None,
    without: Collection[Path] = (),
) -> Chosen:
    """Find the sources. Options override the catalog, which overrides what a recipe `recorded`."""
    found = _in_place(rasters, source, search, left_out)
    given, reading, bands = from_catalog(found or rasters, source, options, recorded)
    return Chosen(find_sources(given, reading, left_out, without), reading, bands)


def _in_place(rasters: Any, source: str | None, search: Search, left_out: Tally) -> list[Asset]:
    """Search a STAC source, if it has no files on disk or the user has given dates."""
    catalog = Catalog.load() if source and rasters is None else None
    remote = catalog.entry(source).remote if catalog and source else None
    if not (catalog and source and remote and remote.service == "stac"):
        if search.stated.has_dates:
            raise UsageError("--start and --end search a STAC --source, with no RASTER.")
        return []
    if catalog.files(source) and not search.stated.has_dates:
        return []
    from geomir.catalog.services import stac  # It needs an extra.

    wanted = search.completed(search.stated)
    if not (items := stac.search(remote, wanted, left_out)):
        message = f"{source} has nothing there from {period_text(np.array(wanted.period))}."
        raise InputError("\n".join([message, *left_out.lines()]))
    return [own for item in items for own in assets_of(item, signer=remote.signer or "")]


def around_zones(wanted: Wanted, shapes: geopandas.GeoSeries) -> Wanted:
    if not len(shapes := shapes[~(shapes.is_empty | shapes.isna())]):
        raise InputError("No zone is left to search around. Check --zones and --where.")
    # Points along the edges tell a wide zone from one that crosses 180 degrees.
    edges = shapely.segmentize(shapely.envelope(shapes.to_crs("EPSG:4326").to_numpy()), 1)
    return wanted.within(*shapely.get_coordinates(edges).T)


def from_catalog(
    rasters: Any, source: str | None, options: Reading, recorded: Reading | None = None
) -> tuple[list[Any], Reading, Sequence[str] | None]:
    """Give the rasters' names, how to read them, and the bands that the catalog lists."""
    given = [] if rasters is None else as_list(rasters)
    reading, bands = recorded or Reading(), None
    if source or not given:
        catalog = Catalog.load()
        entry, given = (
            (catalog.entry(source), given) if source and given else catalog.choose(source)
        )
        reading, bands = reading.overridden_by(entry.reading), entry.data_adapter.bands
    paths = [Path(name) for name in given if isinstance(name, str | Path) and not is_url(name)]
    named = envi.by_header(filter(Path.is_file, paths))
    for path in (own for own in named if not reader_of(own, reading)):
        if path.suffix.lower() in set(TABLES) - {".json"}:
            raise UsageError(
                f"{path} stands among the rasters, and is not one. Labels, zones and truth each "
                "go with their option, which takes one name, or a pattern with * in quotes."
            )
        if is_model(path):
            raise UsageError(f"{path} is a model, not a raster. For detect, give it with --model.")
    return given, reading.overridden_by(options), bands


def opened(sources: Sequence[Source]) -> list[Source]:
    """Open each source once, for a job that comes back to it. A grid's scene holds only paths."""
    return [replace(source, open=partial(_itself, _stamped(source))) for source in sources]


def _stamped(source: Source) -> Scene:
    known = {"stamp": source.stamp, "in_memory": not source.files}
    scene = source.open().copy()
    scene.encoding |= known
    return scene


def _itself(scene: Scene) -> Scene:
    return scene


def crop_masks(mask: Rasters | None) -> tuple[CropMasks | None, list[Path]]:
    """Open the masks, and list their files, which may lie among the rasters."""
    if mask is None:
        return None, []
    files = envi.by_header(find_files(m for m in as_list(mask) if isinstance(m, str | Path)))
    # Each is opened alone, or two years on one grid would be taken for layers of one image.
    each = [
        *(file for file in files if file.suffix.lower() in SUFFIXES),
        *(m for m in as_list(mask) if not isinstance(m, str | Path)),
    ]
    sources = [source for one in each or [mask] for source in find_sources(one, Reading(), Tally())]
    return CropMasks.of(opened(sources)), files


def codes(typed: str | float | Sequence[float] | None) -> tuple[float, ...] | None:
    """Read ``1,24``."""
    try:
        words = typed.split(",") if isinstance(typed, str) else as_list(typed)
        return None if typed is None else tuple(sorted({float(word) for word in words}))
    except (TypeError, ValueError):
        raise UsageError(
            f"--mask-values {typed} is not a list of codes. Write it like 1,24."
        ) from None


def note_missing_cloud_masks(masks: Sequence[Masked]) -> None:
    """Say once which granules, by name, have no cloud mask among their masks."""
    if bare := [Path(name).name for name, own in masks if own == cloud_mask.WITHOUT]:
        log.warning(
            "No cloud mask goes with %s (%s), so cloud, snow and glint stay in.%s",
            counted(len(bare), "granule"),
            listing(bare, 1),
            " Put MOD35 or MYD35 files beside them." * bare[0].startswith(tuple(PLATFORMS)),
        )


def outline_of(sources: Sequence[Source], side: int = 48) -> tuple[np.ndarray, np.ndarray]:
    """Give longitudes and latitudes spread over all the sources."""
    lon, lat = zip(*(outline(source.open(), side) for source in sources), strict=True)
    return np.concatenate(lon), np.concatenate(lat)


def coverage(sources: Sequence[Source], lon: np.ndarray, lat: np.ndarray) -> str:
    times = np.array([source.span for source in sources])
    return f"{period_text(times)}; {sphere.area_text(lon, lat)}"
