"""Bags within zones: one for each zone in each season that has a label."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import geopandas
import numpy as np
import pandas as pd
import shapely

from geomir import journal, sphere
from geomir.bags import Bags, Recipe, Tally
from geomir.errors import UsageError, counted, listing
from geomir.labels.zones import Zones
from geomir.progress import track
from geomir.readers.scene import to_lon_lat
from geomir.sampling.crop_mask import CropMasks
from geomir.sampling.engine import Piece, spread
from geomir.sampling.grid import Grid
from geomir.sampling.haul import Haul, too_few
from geomir.sampling.sample import mix
from geomir.sampling.scanlines import Outlines, Runs
from geomir.sampling.seasons import TOO_FEW_DATES, Stack
from geomir.sampling.within import Gatherer

log = logging.getLogger("geomir")

USUAL_COVERAGE = 0.5
_WHOLE = 0.99
_EQUAL_AREA = "EPSG:6933"


class _Season(NamedTuple):
    gatherer: Gatherer
    labels: pd.Series
    """By zone, for those that get a bag."""
    ids: np.ndarray
    keys: np.ndarray
    coverage: np.ndarray
    windows: list[Runs]


def _gather(gatherer: Gatherer, runs: Runs, keys: np.ndarray) -> journal.Kept:
    return gatherer.gather(runs, keys).to_arrays()


@dataclass
class ZoneSampler:
    """Makes the bags of some zones, which it rasterises once for all seasons."""

    zones: Zones
    grid: Grid
    recipe: Recipe
    masks: CropMasks | None
    left_out: Tally
    min_coverage: float
    """How much of a zone the rasters must cover, for its pixels to speak for all of it."""
    quiet: bool = False
    """Whether what is odd about the zones has been said already."""

    def __post_init__(self) -> None:
        if not 0 <= self.min_coverage <= 1:
            raise UsageError(f"--min-coverage {self.min_coverage} is not a share from 0 to 1.")

    def bags(self, stacks: Sequence[Stack]) -> Iterator[Bags]:
        """Yield the bags of every season, and then say what is odd about them."""
        self.zones.count_unmatched([stack.year for stack in stacks], self.left_out)
        wanted = np.zeros(len(self.zones), bool)
        partial: dict[str, float] = {}
        seasons = [self._season(stack) for stack in stacks]
        notes = journal.current.get()
        pieces = [
            Piece(
                (own.gatherer, some, own.keys),
                notes.of(own.gatherer.stamp, own.keys, *vars(some).values()),
            )
            for own in seasons
            for some in own.windows
        ]
        here = any(own.gatherer.in_memory for own in seasons)
        results = spread(_gather, pieces, one_by_one=True, here=here)
        hauls = track(map(Haul.from_arrays, results), "Reading rasters", len(pieces))
        for season in seasons:
            wanted[season.labels.index] = True
            for bags in self._bags(season, hauls):
                cut = bags.table[bags.table["coverage"] < _WHOLE]
                partial |= dict(zip(cut["zone"], cut["coverage"], strict=True))
                yield bags
        next(hauls, None)
        if not self.quiet:
            self._report(wanted, partial)
            self.quiet = True

    @cached_property
    def reached(self) -> np.ndarray:
        """Tell which zones have a pixel in the rasters."""
        return np.isin(np.arange(len(self.zones)), self._runs[0].owner)

    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        """Give longitudes and latitudes of the corners of the zones that are reached."""
        shapes = self._outlines.shapes[self.reached[self._outlines.owner]]
        cols, rows = shapely.get_coordinates(shapely.convex_hull(shapes)).T
        lon, lat = to_lon_lat(self.grid.crs, *self.grid.to_xy(rows, cols))
        return lon[~np.isnan(lon)], lat[~np.isnan(lon)]

    def _report(self, wanted: np.ndarray, partial: dict[str, float]) -> None:
        names, small = self.zones.names, self._runs[1]
        self.left_out.add_named(
            "zone", "outside the rasters", sorted(names[wanted & ~self.reached])
        )
        if partial:
            shares = listing(
                (f"{name} ({share:.0%})" for name, share in sorted(partial.items())), 5
            )
            log.warning(
                "The rasters cover only part of %s: %s.", counted(len(partial), "zone"), shares
            )
        if len(small := names[small[wanted[small]]]):
            message = "No pixel has its centre in %s (%s), so each takes the pixel that it lies in."
            log.warning(message, counted(len(small), "zone"), listing(sorted(small), 5))

    def _season(self, stack: Stack) -> _Season:
        recipe, runs, labels = self.recipe, self._runs[0], self.zones.labels_in(stack.year)
        masks = self.masks.in_year(stack.year) if self.masks else ()
        suffix = f"_{stack.year}" if stack.year else ""
        ids = self.zones.names + suffix
        keys = mix(np.fromiter((zlib.crc32(f"{recipe.seed} {n}".encode()) for n in ids), np.uint64))
        gatherer = Gatherer(self.grid, stack, recipe, masks)
        runs, short = stack.whole_for(runs.take(np.isin(runs.owner, labels.index)), recipe)
        self.left_out.add_named("bag", TOO_FEW_DATES, ids[short])
        coverage = self._outlines.share_within(stack.region()).round(4)
        cut = coverage[runs.owner] < self.min_coverage * _WHOLE
        reason = f"with under {self.min_coverage:.0%} of its zone on the rasters (--min-coverage)"
        self.left_out.add_named("bag", reason, ids[np.unique(runs.owner[cut])])
        return _Season(gatherer, labels, ids, keys, coverage, gatherer.windows(runs.take(~cut)))

    def _bags(self, season: _Season, hauls: Iterator[Haul]) -> Iterator[Bags]:
        (gatherer, labels, ids, _, coverage, windows), recipe = season, self.recipe
        stack = gatherer.stack
        facts = self.zones.facts.in_year(stack.year) if self.zones.facts else None
        for haul in gatherer.completed(windows, hauls):
            bags = haul.bags(recipe)
            zone = bags.table["owner"].to_numpy()
            thin = ids[np.setdiff1d(haul.owners, zone)]
            self.left_out.add_named("bag", too_few(recipe), thin)
            haul.count_pixels(bags, recipe, self.left_out)
            gaps = sum(int(np.count_nonzero(np.isnan(own))) for own in bags.features[:].T)
            self.left_out.add("value", "masked or missing on one date, and stored as NaN", gaps)
            table = {
                "bag_id": ids[zone],
                "place": self.zones.places[zone],
                "zone": self.zones.names[zone],
                "time": np.full(len(zone), stack.end(recipe.calendar)),
                "label": labels.loc[zone].to_numpy(),
                "count": bags.counts,
                "coverage": coverage[zone],
                "bag_lon": self._centres[0, zone],
                "bag_lat": self._centres[1, zone],
            }
            if len(zone):
                own = None if facts is None else facts.iloc[zone].reset_index(drop=True)
                yield replace(bags, table=pd.DataFrame(table), covariates=own)

    def typical_side_m(self, names: np.ndarray) -> float:
        """Give the side of a square as large as the median of some zones."""
        some = np.sort(pd.unique(names))
        shapes = self.zones.shapes[pd.Index(self.zones.names).isin(some[:: len(some) // 500 + 1])]
        return float(np.sqrt(shapes.to_crs(_EQUAL_AREA).area.median()))

    @cached_property
    def _outlines(self) -> Outlines:
        shapes = near(self.zones.shapes[self.zones.in_use], self.grid)
        return Outlines.of(shapes, self.grid, len(self.zones))

    @cached_property
    def _runs(self) -> tuple[Runs, np.ndarray]:
        return self._outlines.runs(self.grid)

    @cached_property
    def _centres(self) -> np.ndarray:
        """Give the middle of each zone's largest part, since islands can lie across 180 degrees."""
        parts, shape = shapely.get_parts(self._outlines.shapes, return_index=True)
        order = np.argsort(shapely.area(parts))
        cols, rows = shapely.get_coordinates(shapely.centroid(parts[order])).T
        centres = np.full((2, len(self.zones)), np.nan)
        centres[:, self._outlines.owner[shape[order]]] = to_lon_lat(
            self.grid.crs, *self.grid.to_xy(rows, cols)
        )
        return centres


def near(shapes: geopandas.GeoSeries, grid: Grid) -> geopandas.GeoSeries:
    """Drop shapes that are far from a grid. A projection can throw those anywhere, even onto it."""
    reach = grid.bounds_in("EPSG:4326")
    if not shapes.crs.is_geographic or not np.isfinite(reach).all():
        return shapes
    left, bottom, right, top = shapes.bounds.to_numpy().T
    half = ((reach[2] - reach[0]) % 360 or 360) / 2
    apart = np.abs(sphere.wrap((left + right) / 2 - reach[0] - half)) - half - (right - left) / 2
    return shapes[(np.maximum(apart, np.maximum(bottom - reach[3], reach[1] - top)) < 10)]


def squares(lon: np.ndarray, lat: np.ndarray, half_side_m: float) -> geopandas.GeoSeries:
    """Make squares on the ground around some places."""
    down = half_side_m / sphere.METRES_PER_DEGREE
    across = np.minimum(down / np.cos(np.radians(lat)), 179)
    south, north = np.maximum(lat - down, -90), np.minimum(lat + down, 90)
    return geopandas.GeoSeries(
        shapely.box(lon - across, south, lon + across, north), crs="EPSG:4326"
    )
