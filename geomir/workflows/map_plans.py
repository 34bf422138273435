"""Laying out maps: which grid each has, and which bags are predicted for it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyproj

from geomir import sphere
from geomir.bags import Bags, Recipe, Tally
from geomir.catalog.wanted import Box
from geomir.errors import InputError, MismatchError, listing
from geomir.labels.sites import period_text
from geomir.labels.zones import Zones
from geomir.readers.indices import offered
from geomir.readers.scene import crs_of, masks_of, outline
from geomir.readers.source import Source, overpasses
from geomir.sampling.around import gather_around
from geomir.sampling.crop_mask import CropMasks
from geomir.sampling.grid import Grid, natural_crs
from geomir.sampling.haul import Haul, too_few
from geomir.sampling.sample import position_keys
from geomir.sampling.scanlines import Outlines
from geomir.sampling.seasons import TOO_FEW_DATES, Stack, masks_applied, note_gaps, stacks
from geomir.sampling.sites import stamp
from geomir.sampling.within import Gatherer
from geomir.sampling.zones import ZoneSampler, near, squares
from geomir.workflows.rasters import note_missing_cloud_masks

_CELLS_ACROSS_A_ZONE = 20
_MOST_CELLS_ACROSS = 4000


@dataclass(frozen=True)
class Request:
    """What a user asked of a map."""

    recipe: Recipe
    crs: pyproj.CRS | None
    cell_m: float | None
    composite: bool
    pixels_per_bag: float
    left_out: Tally
    box: Box | None
    min_coverage: float

    def area(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give places spread over the box that was asked for, or else those of the rasters."""
        if self.box is None:
            return lon, lat
        west, south, east, north = self.box
        lon, lat = np.mgrid[west : east + 360 * (east < west) : 33j, south:north:33j].reshape(2, -1)
        return sphere.wrap(lon), lat


Block = tuple[range, range]
MakeBags = Callable[[Recipe, Tally], Iterator[Bags]]


class Part(NamedTuple):
    """The bags of some cells, at one time."""

    rows: range
    bags: MakeBags
    inputs: tuple[object, ...] = ()
    """All that they depend on, besides the grid and the recipe."""


@dataclass(frozen=True)
class Plan:
    """One map. Its bags say in ``owner`` which cell or zone they are of."""

    grid: Grid
    cell_m: float
    time: np.datetime64
    names: tuple[str, ...]
    """What tells its files from other maps', the more needed first."""
    period: str
    parts: Sequence[Part]
    """From the top down."""
    backdrop: Sequence[Source]
    in_memory: bool
    pixels: Grid | None = None
    """The rasters' own grid, if they share one."""
    zones: Zones | None = None


def of_overpasses(sources: Sequence[Source], request: Request) -> list[Plan]:
    """Plan for a model of sites. Every source is checked before any work is done."""
    recipe, outlines, own_crs, masks = request.recipe, {}, set(), []
    for source in sources:
        scene = source.open()
        recipe.require_features(offered(scene), source.name)
        recipe.require_masks(masks_of(scene), source.name)
        if len((places := outline(scene))[0]):
            outlines[id(source)] = np.array(places)
        own_crs.add(crs_of(scene))
        masks.append((source.name, masks_of(scene)))
    note_missing_cloud_masks(masks)
    request.left_out.add("raster", "with no geolocation", len(sources) - len(outlines))
    if not outlines:
        raise InputError(f"{listing(s.name for s in sources)} has no pixel with a place on Earth.")
    crs = request.crs or natural_crs(own_crs, request.area(*np.hstack([*outlines.values()]))[1])
    cell_m = request.cell_m or recipe.radius_m / 2
    passes = list(overpasses([source for source in sources if id(source) in outlines]))
    plans = []
    for group in [passes] if request.composite else [[overpass] for overpass in passes]:
        own = [source for overpass in group for source in overpass]
        lon, lat = request.area(*np.hstack([outlines[id(source)] for source in own]))
        grid = Grid.covering(lon, lat, crs, cell_m)
        ends = np.array([source.span for source in own], "datetime64[ms]")
        time = ends.min() + (ends.max() - ends.min()) / 2
        names = stamp(time), re.sub(r"[^\w.-]", "-", own[0].series)
        averaged = f"mean of {len(group)} overpasses, " * (len(group) > 1)
        period = "" if np.isnat(time) else averaged + period_text(ends)
        stamps = [[source.stamp for source in overpass] for overpass in group]
        parts = [
            Part(block[0], partial(_around_cells, grid, block, overpass), (block, *stamped))
            for block in grid.blocks(request.pixels_per_bag)
            for overpass, stamped in zip(group, stamps, strict=True)
        ]
        in_memory = not all(source.files for source in own)
        plans.append(Plan(grid, cell_m, time, names, period, parts, group[0], in_memory))
    return sorted(plans, key=lambda plan: str(plan.time))


def of_seasons(
    sources: Sequence[Source], zones: Zones | None, masks: CropMasks | None, request: Request
) -> list[Plan]:
    """Plan for a model of zones: a prediction for each zone, or else for a window at each cell."""
    recipe, left_out = request.recipe, request.left_out
    pixels, seasons = stacks(sources, recipe, left_out)
    note_gaps(seasons, recipe)
    tiles = [tile for stack in seasons for tile in stack.tiles]
    recipe.require_masks(masks_applied(seasons, recipe, crop_mask=bool(masks)), tiles[0].name)
    lon, lat = np.hstack([outline(scene) for scene in {t.grid: t.scene for t in tiles}.values()])
    lon, lat = request.area(lon, lat)
    crs = request.crs or natural_crs({pixels.crs}, lat)
    cell_m = request.cell_m or recipe.radius_m
    if zones is not None:
        sampler = ZoneSampler(zones, pixels, recipe, masks, left_out, request.min_coverage)
        if zones.facts:
            zones.facts.require([stack.year for stack in seasons])
        lon, lat = sampler.outline()
        if not len(lon):
            raise MismatchError(f"No zone lies on {tiles[0].name}. Check --zones and its CRS.")
        wide = Grid.covering(lon, lat, crs, 1e4)
        finest = max(wide.shape) * 1e4 / _MOST_CELLS_ACROSS if max(wide.shape) > 3 else 0
        usual = sampler.typical_side_m(zones.names[sampler.reached]) / _CELLS_ACROSS_A_ZONE
        cell_m = request.cell_m or float(f"{max(usual, finest):.1g}")
    grid, plans = Grid.covering(lon, lat, crs, cell_m), []
    for group in [seasons] if request.composite else [[stack] for stack in seasons]:
        years = [str(stack.year) for stack in group if stack.year]
        time = group[-1].end(recipe.calendar)
        gatherers = [
            Gatherer(pixels, own, recipe, masks.in_year(own.year) if masks else ()) for own in group
        ]
        if zones is None:
            parts = [
                Part(block[0], partial(_within_windows, grid, block, own), (block, own.stamp))
                for block in grid.blocks(request.pixels_per_bag)
                for own in gatherers
            ]
        else:
            parts = [Part(range(len(grid.rows)), partial(_within_zones, sampler, group))]
        middle = group[0].slots[group[0].filled[len(group[0].filled) // 2]]
        backdrop = [
            source for source in sources if any(source.open() is tile.scene for tile in middle)
        ]
        period = "mean of " * (len(years) > 1) + listing(years)
        names, in_memory = tuple(years[-1:]), any(own.in_memory for own in gatherers)
        plans.append(
            Plan(grid, cell_m, time, names, period, parts, backdrop, in_memory, pixels, zones)
        )
    return plans


def _around_cells(
    grid: Grid, block: Block, sources: Sequence[Source], recipe: Recipe, left_out: Tally
) -> Iterator[Bags]:
    lon, lat = grid.positions(cells := grid.cells_of(*block))
    real = ~np.isnan(lon)
    hauls = [gather_around(s.open(), lon[real], lat[real], cells[real], recipe) for s in sources]
    haul = Haul.merge(hauls, recipe)
    bags = _counted(haul, recipe, left_out)
    times = pd.Series(haul.times, haul.owners)[bags.table["owner"]].to_numpy()
    yield _at_cells(bags, grid, bags.table["owner"].to_numpy(), times)


def _within_windows(
    grid: Grid, block: Block, gatherer: Gatherer, recipe: Recipe, left_out: Tally
) -> Iterator[Bags]:
    pixels, stack = gatherer.grid, gatherer.stack
    lon, lat = grid.positions(cells := grid.cells_of(*block))
    windows = squares(np.nan_to_num(lon), np.nan_to_num(lat), recipe.radius_m)[~np.isnan(lon)]
    runs, _ = Outlines.of(near(windows, pixels), pixels, len(cells)).runs(pixels)
    keys = position_keys(lon, lat, recipe.seed % 2**32 * 10_000 + (stack.year or 0))
    runs, short = stack.whole_for(runs, recipe)
    left_out.add("cell", TOO_FEW_DATES, len(short))
    for haul in gatherer.hauls(runs, keys):
        bags = _counted(haul, recipe, left_out)
        yield _at_cells(bags, grid, cells[bags.table["owner"]], stack.end(recipe.calendar))


def _within_zones(
    sampler: ZoneSampler, seasons: Sequence[Stack], recipe: Recipe, left_out: Tally
) -> Iterator[Bags]:
    names = pd.Index(sampler.zones.names)
    if left_out is not sampler.left_out:
        sampler = replace(sampler, recipe=recipe, left_out=left_out, quiet=True)
    for bags in sampler.bags(seasons):
        yield replace(bags, table=bags.table.assign(owner=names.get_indexer(bags.table["zone"])))


def _at_cells(bags: Bags, grid: Grid, cells: np.ndarray, time: np.ndarray | np.datetime64) -> Bags:
    lon, lat = grid.positions(cells)
    return replace(bags, table=bags.table.assign(owner=cells, bag_lon=lon, bag_lat=lat, time=time))


def _counted(haul: Haul, recipe: Recipe, left_out: Tally) -> Bags:
    bags = haul.bags(recipe)
    left_out.add("cell", too_few(recipe), len(haul.census) - len(bags))
    return bags
