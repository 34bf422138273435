"""From sites and rasters to bags."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geomir import sphere, units
from geomir.bags import Bags, Quantity, Reading, Recipe, Tally
from geomir.errors import InputError, MismatchError, UsageError, counted, listing
from geomir.files import PathLike
from geomir.labels import Columns, Sites, SiteTables, read_sites
from geomir.readers import Rasters
from geomir.readers.modis import cloud_mask
from geomir.readers.scene import features_of
from geomir.readers.source import Source
from geomir.sampling.sites import SiteSampler
from geomir.store import check_target, new_store, open_bags
from geomir.workflows.rasters import choose_rasters, coverage, outline_of

log = logging.getLogger("geomir")


def bag_sites(
    sites: SiteTables,
    rasters: Rasters | None = None,
    *,
    label: str | None = None,
    radius: str | float = "20km",
    window: str | timedelta = "30min",
    min_readings: int | None = None,
    pixels: int | str = 100,
    min_pixels: int = 10,
    place: str | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    time: str | None = None,
    labels_crs: str | None = None,
    source: str | None = None,
    bands: str | Sequence[str] | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    raster_crs: str | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    append: bool = False,
    overwrite: bool = False,
) -> Bags:
    """Make one bag for each overpass of each site: the pixels around it, and its label then.

    `sites` are AERONET files or tables of points, and `rasters` are MODIS granules, GeoTIFFs or
    xarray objects. With no rasters, ``data_catalog.yaml`` names them. Bags stream into a Zarr store
    at `out`, or else stay in memory. Their ``left_out`` counts all that was not used, and why.

    The other arguments are the options of ``geomir bag``.
    """
    recipe = Recipe.from_options(
        radius_m=units.metres(radius, "--radius"),
        window_s=units.seconds(window, "--window"),
        pixels=None if str(pixels).lower() == "all" else pixels,
        min_pixels=min_pixels,
        min_readings=1 if min_readings is None else min_readings,
        seed=seed,
    )
    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    path = None if out is None else Path(out).expanduser()
    if append and (overwrite or not path):
        raise UsageError("--append adds to the store at --out, and does not go with --overwrite.")
    old = open_bags(path) if path and append and path.exists() else None
    if path:
        check_target(path, overwrite=overwrite or append)

    left_out = Tally()
    labels = read_sites(sites, Columns(label, x, y, time, place, labels_crs, where or {}), left_out)
    sources, reading, listed_bands = choose_rasters(rasters, source, options, left_out)
    bands = bands or listed_bands
    known = {"features": _features(sources[0], bands), "reading": reading, "label": labels.label}
    recipe = recipe.model_copy(update=known | {"min_readings": min_readings or labels.min_readings})
    sampler = SiteSampler(labels, recipe, left_out, all_bands=not bands)
    stream = _at_least_one(sampler, sources)
    if not path:
        bags = Bags.concat(list(stream))
        return replace(bags, recipe=_with_masks(recipe, sampler.masks), left_out=left_out)

    if old is not None:
        stream = _after(old, stream, sampler, max(source.duration for source in sources), path)
    with new_store(path, overwrite=overwrite or append) as store:
        for bags in stream:
            store.add(bags)
        earlier = old.recipe.masks if old is not None and old.recipe else ()
        store.finish(_with_masks(recipe, sampler.masks, earlier), left_out)
    return open_bags(path)


def _features(first: Source, bands: str | Sequence[str] | None) -> tuple[Quantity, ...]:
    offered = features_of(first.open())
    if not bands:
        return offered
    names = [name.strip() for name in (bands.split(",") if isinstance(bands, str) else bands)]
    known = {feature.name.casefold(): feature for feature in offered}
    known |= {feature.name: feature for feature in offered}
    if lacking := [name for name in names if name not in known and name.casefold() not in known]:
        raise MismatchError(
            f"{first.name} has no band {listing(map(repr, lacking))} for --bands. "
            f"It has {listing((feature.name for feature in offered), 30)}."
        )
    return tuple(dict.fromkeys(known.get(name) or known[name.casefold()] for name in names))


def _with_masks(
    recipe: Recipe, masks: Mapping[str, tuple[str, ...]], earlier: tuple[str, ...] = ()
) -> Recipe:
    """Record the masks that were applied, and say once where clouds were not among them."""
    bare = [Path(name).name for name, own in masks.items() if own == cloud_mask.WITHOUT]
    if bare:
        log.warning(
            "No MOD35 or MYD35 cloud mask lies beside %s (%s), so cloud, snow and glint stay in.",
            counted(len(bare), "granule"),
            listing(bare, 1),
        )
    every = dict.fromkeys(mask for own in sorted({*masks.values(), earlier}) for mask in own)
    return recipe.model_copy(update={"masks": tuple(every)})


def _at_least_one(sampler: SiteSampler, sources: Sequence[Source]) -> Iterator[Bags]:
    empty = True
    for bags in sampler.bags(sources):
        empty = False
        yield bags
    if empty:
        raise _no_overlap(sampler, sources)


def _no_overlap(sampler: SiteSampler, sources: Sequence[Source]) -> InputError:
    sites = sampler.sites
    lon, lat = outline_of(sources, side=12)
    if sampler.masks or "pixel" in sampler.left_out.as_dict():
        remedy = "Lower --min-pixels, widen --radius, or use clearer rasters."
    elif sampler.seen:
        remedy = "Check that the times are in UTC, widen --window, or use rasters of those dates."
    elif _any_inside(sites.lon, sites.lat, lon, lat):
        remedy = "The pixels may be too far apart for this --radius. Widen it."
    elif _any_inside(sites.lat, sites.lon, lon, lat):
        remedy = "Longitude and latitude look swapped. Name their columns with --x and --y."
    else:
        remedy = "Use rasters that cover the sites, or check --labels-crs."
    lines = [
        "The labels and the rasters make no bag.",
        f"  {_sites_text(sites)}",
        f"  {counted(len(sources), 'raster')}: {coverage(sources, lon, lat)}",
        *sampler.left_out.lines(),
        remedy,
    ]
    return MismatchError("\n".join(lines))


def _sites_text(sites: Sites) -> str:
    return f"{counted(len(sites), 'site')}: {sites.coverage()}"


def _any_inside(
    lon: np.ndarray, lat: np.ndarray, area_lon: np.ndarray, area_lat: np.ndarray
) -> bool:
    if not len(area_lon):
        return False
    west, south, east, north = sphere.bounds(area_lon, area_lat)
    return bool((((lon - west) % 360 <= east - west) & (south <= lat) & (lat <= north)).any())


def _after(
    old: Bags, new: Iterable[Bags], sampler: SiteSampler, granule: np.timedelta64, path: Path
) -> Iterator[Bags]:
    """Yield a store's bags, and then the new ones that it does not hold yet."""
    assert old.recipe
    if differing := [
        f"--{key.removesuffix('_m').removesuffix('_s').replace('_', '-')}"
        for key, value in sampler.recipe
        if key != "masks" and value != getattr(old.recipe, key)
    ]:
        what = listing(differing).replace("--features", "--bands").replace("--reading", "--source")
        raise MismatchError(
            f"{path} was made with another {what}, so these bags cannot join it. "
            f"See its recipe with geomir info {path}."
        )
    yield from old.chunks()
    ids, site = pd.Index(old.table["bag_id"]), ["site_lon", "site_lat"]
    held = old.table.set_index(site)["time"].sort_index()
    for bags in new:
        again = bags.table["bag_id"].isin(ids).to_numpy(copy=True)
        if granule:
            # With a second granule, the same overpass comes at a slightly different time.
            pairs = bags.table.join(held.rename("held"), on=site)
            again[pairs.index[(pairs["time"] - pairs["held"]).abs() <= granule]] = True
        sampler.left_out.add("overpass", "already in the store", again.sum())
        if not again.all():
            yield bags[~again]
