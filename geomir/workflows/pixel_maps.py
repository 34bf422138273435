"""Rasters of what a model makes of each single pixel: its weight, or its own prediction."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from geomir import sphere
from geomir.bags import Bags, Recipe, Tally
from geomir.outputs.maps import BANDS, Map
from geomir.readers.scene import is_swath, lattice, positions, shape_of
from geomir.sampling.grid import Grid
from geomir.sampling.mosaic import own_grid
from geomir.workflows.magnitudes import UnitCheck
from geomir.workflows.map_plans import Plan, Request

_FINER = 5
_IGNORED = 0.25
"""Of an equal share. Training hardly constrains what such a pixel, say a cloud, predicts."""


def salience_layer(model: Any, plan: Plan, recipe: Recipe) -> xr.Dataset:
    """Give each pixel's weight, as a multiple of an equal share, averaged over its bags.

    A zone is read whole for this. The bags of a grid overlap, so their samples are enough.
    """
    whole = recipe if plan.zones is None else recipe.model_copy(update={"pixels": None})
    grid = plan.pixels.under(plan.grid) if plan.pixels else _finer(plan.grid, _FINER)
    grid = grid.checked("Map a smaller area with --salience.")
    (shares,) = _painted(grid, plan.bags(whole, Tally()), lambda bags: [_shares(model, bags)], 1)
    return xr.Dataset({"salience": (("y", "x"), shares, {"units": "1"})}, grid.coords())


def pixel_map(model: Any, plan: Plan, request: Request) -> Map | None:
    """Map an additive model's prediction for each pixel, with the weight that it gives that."""
    grid, check = (
        _native(plan).checked("Map a smaller area, or give a --resolution."),
        UnitCheck(model),
    )

    def layers(bags: Bags) -> list[np.ndarray]:
        strange = np.repeat(model.assess(check.note(bags))["unfamiliar"], bags.counts)
        shares = _shares(model, bags)
        return [model.pixel_predictions(bags) * shares, strange, shares]

    values, strange, shares = _painted(grid, plan.bags(request.recipe, request.left_out), layers, 3)
    check.require_alike("The rasters")
    ignored = shares < _IGNORED
    request.left_out.add("pixel", "that the model gives next to no weight", ignored.sum())
    values = model.as_label(values / np.where(ignored, np.nan, shares)).astype(np.float32)
    if np.isnan(values).all():
        return None
    unbounded = np.full_like(values, np.nan)
    bands = dict(zip(BANDS, (values, unbounded, unbounded, strange), strict=True), salience=shares)
    dataset = xr.Dataset(
        {name: (("y", "x"), own) for name, own in bands.items()},
        grid.coords() | {"time": plan.time},
    )
    if label := request.recipe.label:
        dataset["prediction"].attrs = {"long_name": label.name, "units": label.unit or "1"}
    note = "No label is of a single pixel, so there are no intervals."
    return Map(dataset, None, plan.period, [note])


def _shares(model: Any, bags: Bags) -> np.ndarray:
    return model.salience(bags) * np.repeat(bags.counts, bags.counts)


def _painted(
    grid: Grid, stream: Iterable[Bags], layers: Callable[[Bags], list[np.ndarray]], depth: int
) -> np.ndarray:
    """Average, in each cell, some values of the pixels that lie in it."""
    totals = np.zeros((depth + 1, grid.size), np.float32)
    for bags in stream:
        if len(bags) and bags.lon is not None and bags.lat is not None:
            cells = grid.cells_at(bags.lon[:], bags.lat[:])
            for total, own in zip(
                totals, [*layers(bags.without_recipe()), np.ones(len(cells))], strict=True
            ):
                np.add.at(total, cells[cells >= 0], np.asarray(own, np.float32)[cells >= 0])
    with np.errstate(invalid="ignore"):
        return (totals[:-1] / totals[-1]).reshape(depth, *grid.shape)


def _native(plan: Plan) -> Grid:
    """Give the rasters' own grid. A swath has none, and gets cells as large as its pixels."""
    if plan.pixels:
        return plan.pixels.under(plan.grid)
    scenes = [source.open() for source in plan.backdrop]
    if len(scenes) == 1 and not is_swath(scenes[0]):
        return own_grid(scenes[0])
    rows, cols = (
        np.minimum(own, size - 2)
        for own, size in zip(lattice(scenes[0], 16), shape_of(scenes[0]), strict=True)
    )
    here, *others = (
        sphere.to_vectors(*positions(scenes[0], rows + r, cols + c))
        for r, c in ((0, 0), (0, 1), (1, 0))
    )
    apart_m = (
        np.nanquantile(np.maximum(*(sphere.length(own - here) for own in others)), 0.8)
        * sphere.EARTH_RADIUS_M
    )
    return _finer(plan.grid, max(1, int(plan.cell_m / apart_m / np.sqrt(2))))


def _finer(cells: Grid, times: int) -> Grid:
    rows, cols = (range(own.start * times, own.stop * times) for own in (cells.rows, cells.cols))
    return replace(cells, width=cells.width / times, height=cells.height / times).cut(rows, cols)
