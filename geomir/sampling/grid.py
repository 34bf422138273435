"""The cells of a map, each of which is sampled as a site is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyproj

from geomir import sphere
from geomir.bags import Bags, Recipe
from geomir.errors import InputError, UsageError
from geomir.readers.scene import to_lon_lat, transformer
from geomir.readers.source import Source
from geomir.sampling.gather import Haul
from geomir.sampling.sites import gather_around
from geomir.units import distance_text

MOST_CELLS = 100_000_000

_POLAR_LATITUDE = 80
_PIXELS_PER_BLOCK = 2_000_000


@dataclass(frozen=True)
class Grid:
    """North-up square cells, whose edges are multiples of their size so that any two maps align."""

    crs: str
    step: float
    cols: range
    """Counted eastwards from the origin of the CRS."""
    rows: range
    """Counted southwards from it."""

    @classmethod
    def covering(cls, lon: np.ndarray, lat: np.ndarray, crs: pyproj.CRS, cell_m: float) -> "Grid":
        x, y = transformer("EPSG:4326", crs.to_wkt()).transform(lon, lat)
        x, y = x[np.isfinite(x + y)], y[np.isfinite(x + y)]
        if not len(x):
            raise InputError(f"The rasters lie outside {crs.name}. Choose another --crs.")
        if crs.is_geographic:
            step, (west, south, east, north) = (
                cell_m / sphere.METRES_PER_DEGREE,
                sphere.bounds(x, y),
            )
        else:
            step = cell_m / crs.axis_info[0].unit_conversion_factor
            west, south, east, north = x.min(), y.min(), x.max(), y.max()
        left, right, top, bottom = (int(edge // step) for edge in (west, east, -north, -south))
        grid = cls(crs.to_wkt(), step, range(left, right + 1), range(top, bottom + 1))
        if (cells := len(grid.rows) * len(grid.cols)) > MOST_CELLS:
            raise UsageError(
                f"Cells of {distance_text(cell_m)} make a map of {cells:,}, and the limit is "
                f"{MOST_CELLS:,}. Pass a coarser --resolution, or map fewer rasters at once."
            )
        return grid

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    @property
    def x(self) -> np.ndarray:
        return (np.array(self.cols) + 0.5) * self.step

    @property
    def y(self) -> np.ndarray:
        return (np.array(self.rows) + 0.5) * -self.step

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the longitude and latitude of every cell, row by row."""
        x, y = np.meshgrid(self.x, self.y)
        return to_lon_lat(self.crs, x.ravel(), y.ravel())

    def blocks(self, pixels_per_cell: float) -> Iterator[tuple[tuple[slice, slice], "Grid"]]:
        """Divide the grid into windows whose bags fit in memory."""
        most = max(1, int(np.sqrt(_PIXELS_PER_BLOCK / max(pixels_per_cell, 20))))
        height, width = (-(-size // -(-size // most)) for size in self.shape)
        for top in range(0, len(self.rows), height):
            for left in range(0, len(self.cols), width):
                rows, cols = slice(top, top + height), slice(left, left + width)
                yield (rows, cols), Grid(self.crs, self.step, self.cols[cols], self.rows[rows])


def natural_crs(own: set[str | None], lat: np.ndarray) -> pyproj.CRS:
    """Keep the rasters' own projection, or else take degrees, or a polar one around a pole."""
    if len(own) == 1 and (wkt := next(iter(own))) and pyproj.CRS(wkt).is_projected:
        return pyproj.CRS(wkt)
    for pole, code in ((1, 3413), (-1, 3031)):
        if (pole * lat).max() > _POLAR_LATITUDE and (pole * lat).min() > 45:
            return pyproj.CRS(code)
    return pyproj.CRS(4326)


def cell_bags(grid: Grid, sources: Sequence[Source], recipe: Recipe) -> tuple[Bags, int]:
    """Make one overpass's bags for a grid, and count the cells that it saw too little of."""
    lon, lat = grid.centres()
    cells = np.flatnonzero(~np.isnan(lon))
    hauls = [gather_around(s.open(), lon[cells], lat[cells], cells, recipe) for s in sources]
    haul = Haul.merge(hauls, recipe)
    bags = haul.bags(recipe)
    return bags, len(haul.census) - len(bags)
