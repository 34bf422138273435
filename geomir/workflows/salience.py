"""A raster of the pixels that a model trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from geomir.bags import Recipe, Tally
from geomir.sampling.grid import Grid
from geomir.workflows.map_plans import Plan

_FINER = 5


def salience_layer(model: Any, plan: Plan, recipe: Recipe) -> xr.Dataset:
    """Give each pixel's weight, as a multiple of an equal share, averaged over its bags.

    A zone is read whole for this. The bags of a grid overlap, so their samples are enough.
    """
    grid = _grid(plan).checked("Map a smaller area with --salience.")
    total, count = np.zeros((2, grid.size), np.float32)
    whole = recipe if plan.zones is None else recipe.model_copy(update={"pixels": None})
    for bags in plan.bags(whole, Tally()):
        if len(bags) and bags.lon is not None and bags.lat is not None:
            shares = model.salience(bags.without_recipe()) * np.repeat(bags.counts, bags.counts)
            cells = grid.cells_at(bags.lon[:], bags.lat[:])
            np.add.at(total, cells[cells >= 0], shares[cells >= 0].astype(np.float32))
            np.add.at(count, cells[cells >= 0], np.float32(1))
    with np.errstate(invalid="ignore"):
        values = np.divide(total, count, out=total).reshape(grid.shape)
    return xr.Dataset({"salience": (("y", "x"), values, {"units": "1"})}, grid.coords())


def _grid(plan: Plan) -> Grid:
    """Give the rasters' own pixels under the map, or for swaths a grid finer than the map's."""
    cells = plan.grid
    if not (pixels := plan.pixels):
        rows, cols = (range(s.start * _FINER, s.stop * _FINER) for s in (cells.rows, cells.cols))
        return replace(cells, width=cells.width / _FINER, height=cells.height / _FINER).cut(
            rows, cols
        )
    return pixels.under(cells)
