"""Sorting dated rasters into seasons, and each season's into slots."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from geomir.bags import Recipe, Tally
from geomir.bags.calendar import Calendar
from geomir.bags.recipe import CROP_MASK, common_masks
from geomir.errors import InputError, MismatchError, listing
from geomir.readers.indices import offered
from geomir.readers.scene import masks_of
from geomir.readers.source import Source
from geomir.sampling.grid import Grid
from geomir.sampling.mosaic import Tile, as_tile, extent
from geomir.sampling.scanlines import Runs

log = logging.getLogger("geomir")

TOO_FEW_DATES = "whose tiles lack too many dates"


@dataclass(frozen=True)
class Stack:
    """One season's rasters."""

    year: int | None
    """The year in which it ends, unless the rasters have no dates."""
    slots: Sequence[Sequence[Tile]]

    @property
    def tiles(self) -> list[Tile]:
        return [tile for slot in self.slots for tile in slot]

    @property
    def filled(self) -> list[int]:
        return [number for number, slot in enumerate(self.slots) if slot]

    def end(self, calendar: Calendar | None) -> np.datetime64:
        """Give the last day, which is the time of the season's bags and maps."""
        if calendar and self.year:
            return calendar.season.end_in(self.year)
        return np.datetime64("NaT", "ms")

    def whole_for(self, runs: Runs, recipe: Recipe) -> tuple[Runs, np.ndarray]:
        """Split off, and list, the owners whose own tiles lack too much of the season."""
        if not recipe.calendar or not len(runs):
            return runs, np.empty(0, int)
        owners = runs.totals()[0]
        grids = {tile.grid for tile in self.tiles}
        touched = {grid: np.isin(owners, runs.within(grid.rows, grid.cols).owner) for grid in grids}
        has = np.zeros((len(owners), len(self.slots)), bool)
        for number, slot in enumerate(self.slots):
            for tile in slot:
                has[:, number] |= touched[tile.grid]
        short = owners[~recipe.calendar.is_whole(has)]
        return runs.take(~np.isin(runs.owner, short)), short

    def region(self) -> shapely.Geometry:
        """Give the ground that some date covers, in columns and rows."""
        spans = {(tile.grid.cols, tile.grid.rows) for tile in self.tiles}
        return shapely.union_all([shapely.box(x.start, y.start, x.stop, y.stop) for x, y in spans])


def times_of(sources: Sequence[Source]) -> np.ndarray | None:
    """Give the sources' times, or None if none has one."""
    times = np.array([source.time for source in sources], "datetime64[ms]")
    if np.isnat(times).all():
        return None
    exact = [not (np.isnat(source.time) or source.coarse) for source in sources]
    if odd := [s.name for s in sources if np.isnat(s.time) or (s.coarse and any(exact))]:
        raise InputError(
            f"{listing(odd, 3)} has no date in its tags or its name, as the other rasters do. "
            "Leave it out, or put a date like 2019-11-30 in its name. A crop mask goes with --mask."
        )
    return times


def stacks(sources: Sequence[Source], recipe: Recipe, left_out: Tally) -> tuple[Grid, list[Stack]]:
    """Open the sources that fill a slot of the recipe's calendar. Give their grid and seasons."""
    times, calendar = times_of(sources), recipe.calendar
    if (times is None) != (calendar is None):
        having = ("no dates", "dates")[:: 1 if calendar else -1]
        raise MismatchError("The rasters have {}, and those of the model had {}.".format(*having))
    if len(series := dict.fromkeys(source.series for source in sources)) > 1:
        raise InputError(
            f"The rasters hold {len(series)} different images of one time and place "
            f"({listing(filter(None, series))}), and bags are made from one product. "
            "Name the files of one."
        )
    places: list[tuple[int | None, int]] = [(None, 0)] * len(sources)
    if calendar and times is not None:
        places = list(zip(*(part.tolist() for part in calendar.place(times)), strict=True))
    size = len(calendar.slots) if calendar else 1
    years: dict[int | None, list[list[Tile]]] = defaultdict(lambda: [[] for _ in range(size)])
    tiles: list[Tile] = []
    for source, (year, slot) in zip(sources, places, strict=True):
        left_out.add("raster", "on no date of the season", slot < 0)
        if slot >= 0:
            tiles.append(as_tile(source.open(), tiles[0] if tiles else None))
            years[year][slot].append(tiles[-1])
    if not tiles:
        assert calendar
        raise MismatchError(f"No raster is of the model's dates: {listing(calendar.names)}.")
    found = [Stack(year, slots) for year, slots in sorted(years.items(), key=lambda y: y[0] or 0)]
    _check_bands(tiles, recipe)
    return extent(tiles), _whole(found, calendar, left_out) if calendar else found


def _whole(seasons: Sequence[Stack], calendar: Calendar, left_out: Tally) -> list[Stack]:
    """Keep the seasons that have their dates. A year of rasters can hold scraps of two others."""
    dates = calendar.names
    present = {stack.year: [dates[slot] for slot in stack.filled] for stack in seasons}
    whole = [stack for stack in seasons if not calendar.shortfall(present[stack.year])]
    if not whole:
        fullest = max(present, key=lambda year: len(present[year]))
        calendar.require(present[fullest], f"The season of {fullest}")
    for year, names in present.items():
        if shortfall := calendar.shortfall(names):
            left_out.add("season", f"in {year}, which {shortfall}")
    return whole


def note_gaps(seasons: Sequence[Stack], recipe: Recipe) -> None:
    names = np.array(recipe.calendar.names if recipe.calendar else [""])
    gaps = [
        f"{stack.year} ({listing(np.delete(names, stack.filled), 4)})"
        for stack in seasons
        if len(stack.filled) < len(names)
    ]
    if gaps:
        log.warning("Some dates have no raster, and stay as gaps: %s.", listing(gaps, 6))


def masks_applied(seasons: Sequence[Stack], recipe: Recipe, *, crop_mask: bool) -> tuple[str, ...]:
    """Name all that screens the pixels of some seasons."""
    tiles = (tile for stack in seasons for tile in stack.tiles)
    used = [tile for tile in tiles if not set(recipe.band_names).isdisjoint(tile.bands)]
    own = tuple(sorted(common_masks([(tile.name, masks_of(tile.scene)) for tile in used])))
    return (*own, CROP_MASK) if crop_mask else own


def _check_bands(tiles: Sequence[Tile], recipe: Recipe) -> None:
    """A date may lack a band, which is a gap. Those that it has must be like the others'."""
    bands = {band.name: band for tile in tiles for band in offered(tile.scene)}
    recipe.require_features(list(bands.values()), tiles[0].name)
    for tile in tiles:
        own = [band for band in recipe.features if band.name in tile.bands]
        recipe.model_copy(update={"features": own}).require_features(offered(tile.scene), tile.name)
