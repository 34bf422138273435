"""The pixels whose centres lie in polygons, as runs along rows.

Burning polygons into an image gives each pixel to one of them, and costs as much as the image is
large. Runs let zones overlap, and cost as much as their outlines are long.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import geopandas
import numpy as np
import pyproj
import shapely

from geomir import ragged
from geomir.sampling.grid import Grid
from geomir.sampling.sample import Members

_MEMBERS_AT_ONCE = 1 << 18
_LONGEST_EDGE_M = 2000
"""A straight border in one projection is a curve in another, so long edges get more points."""


@dataclass(frozen=True)
class Runs:
    """Stretches of rows, in order of owner, row and column, in a grid's own numbering."""

    owner: np.ndarray
    row: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, which: np.ndarray | slice) -> "Runs":
        return Runs(*(getattr(self, field.name)[which] for field in fields(self)))

    def within(self, rows: range, cols: range) -> "Runs":
        start, stop = np.maximum(self.start, cols.start), np.minimum(self.stop, cols.stop)
        inside = (start < stop) & (self.row >= rows.start) & (self.row < rows.stop)
        return Runs(self.owner, self.row, start, stop).take(inside)

    def bounds(self) -> tuple[range, range]:
        return range(self.row.min(), self.row.max() + 1), range(self.start.min(), self.stop.max())

    def totals(self, values: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give each owner, and the sum over its runs of `values`: by default, its pixel count."""
        firsts, _ = ragged.runs(self.owner)
        values = self.stop - self.start if values is None else values
        return self.owner[firsts], np.add.reduceat(values, firsts)

    def count(self, window: Grid, plane: np.ndarray) -> np.ndarray:
        """Count each owner's pixels that are true in a window's flat `plane`."""
        marked, first = np.flatnonzero(plane), self._first_pixels(window)
        ends = np.searchsorted(marked, [first, first + self.stop - self.start])
        return self.totals(ends[1] - ends[0])[1]

    def members(self, window: Grid) -> Iterator[Members]:
        """List each owner's pixels, counted row by row from a window's corner, in batches."""
        first, lengths = self._first_pixels(window), self.stop - self.start
        cuts, sizes = ragged.runs(ragged.starts_of(lengths) // _MEMBERS_AT_ONCE)
        for some in map(slice, cuts, cuts + sizes):
            pixels = ragged.ranges(first[some], lengths[some])
            yield Members(np.repeat(self.owner[some], lengths[some]), pixels)

    def _first_pixels(self, window: Grid) -> np.ndarray:
        return (self.row - window.rows.start) * len(window.cols) + self.start - window.cols.start


@dataclass(frozen=True)
class Outlines:
    """Polygons in a grid's own numbering, in which x is the column and y the row."""

    shapes: np.ndarray
    owner: np.ndarray
    area: np.ndarray
    """Of each zone, in pixels, by its number."""

    @classmethod
    def of(cls, zones: geopandas.GeoSeries, grid: Grid, size: int) -> "Outlines":
        """Move zones to a grid. Their index gives their numbers, which are below `size`."""
        crs = pyproj.CRS(grid.crs)
        if not zones.crs.equals(crs, ignore_axis_order=True):
            longest = _LONGEST_EDGE_M / (111_000 if zones.crs.is_geographic else 1)
            zones = zones.segmentize(longest).to_crs(crs)
        shapes = shapely.transform(
            zones.to_numpy(), lambda xy: np.stack(grid.from_xy(*xy.T)[::-1], 1)
        )
        left, top, right, bottom = bounds = shapely.bounds(shapes).T
        sound = (
            np.isfinite(bounds).all(axis=0) & (top < grid.rows.stop) & (bottom > grid.rows.start)
        )
        area = np.zeros(size)
        area[zones.index[sound]] = shapely.area(shapes[sound])
        # A grid may count its longitudes from 0 to 360, or run on past 180.
        turns = (0, -360 / grid.width, 360 / grid.width) if crs.is_geographic else (0,)
        copies, owners = [], []
        for turn in turns:
            over = sound & (left + turn < grid.cols.stop) & (right + turn > grid.cols.start)
            copies.append(_shifted(shapes[over], turn) if turn else shapes[over])
            owners.append(zones.index[over])
        return cls(np.concatenate(copies), np.concatenate(owners), area)

    def runs(self, grid: Grid) -> tuple[Runs, np.ndarray]:
        """Find each zone's pixels. One that holds no centre takes the pixel that it lies in."""
        found = self._scan(grid).within(grid.rows, grid.cols)
        small = ~np.isin(self.owner, found.owner)
        cols, rows = np.floor(
            shapely.get_coordinates(shapely.point_on_surface(self.shapes[small]))
        ).T
        rows, cols = rows.astype(int), cols.astype(int)
        extra = Runs(self.owner[small], rows, cols, cols + 1).within(grid.rows, grid.cols)
        both = Runs(
            *(np.concatenate([getattr(r, f.name) for r in (found, extra)]) for f in fields(Runs))
        )
        return both.take(np.argsort(both.owner, kind="stable")), extra.owner

    def share_within(self, region: shapely.Geometry) -> np.ndarray:
        """Give the share of each zone's area that lies in a region."""
        shapely.prepare(region)
        areas, cut = (
            shapely.area(self.shapes),
            ~shapely.covers(region, shapely.envelope(self.shapes)),
        )
        areas[cut] = shapely.area(
            shapely.intersection(shapely.make_valid(self.shapes[cut]), region)
        )
        return np.bincount(self.owner, areas, len(self.area)) / np.where(self.area, self.area, 1)

    def _scan(self, grid: Grid) -> Runs:
        """Cross every edge with the rows of centres that it spans, and pair the crossings."""
        parts, shape = shapely.get_parts(self.shapes, return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        edge = np.flatnonzero(ring[1:] == ring[:-1])
        # Each edge runs downwards, so that two neighbours round their border alike.
        rising = points[edge, 1] > points[edge + 1, 1]
        (x0, y0), (x1, y1) = points[edge + rising].T, points[edge + ~rising].T
        first, last = np.clip(
            np.ceil([y0 - 0.5, y1 - 0.5]), grid.rows.start, grid.rows.stop
        ).astype(int)
        row, which = (
            ragged.ranges(first, last - first),
            np.repeat(np.arange(len(edge)), last - first),
        )
        x = x0[which] + (row + 0.5 - y0[which]) * (x1 - x0)[which] / (y1 - y0)[which]
        col = np.clip(np.ceil(x - 0.5), grid.cols.start, grid.cols.stop).astype(int)
        owner = self.owner[shape[part[ring[edge]]]][which]
        order = np.lexsort((col, row, owner))
        enter, leave = order[::2], order[1::2]
        return Runs(owner[enter], row[enter], col[enter], col[leave])


def _shifted(shapes: np.ndarray, cols: float) -> np.ndarray:
    return shapely.transform(shapes, lambda points: points + np.array([cols, 0]))
