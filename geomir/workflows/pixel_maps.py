"""Rasters of what a model makes of each single pixel: its weight, or its own prediction."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geomir import sphere
from geomir.bags import Bags, Recipe, Tally
from geomir.journal import Kept
from geomir.outputs.maps import BANDS, Map
from geomir.readers.scene import is_swath, lattice, positions, shape_of
from geomir.sampling.grid import Grid
from geomir.sampling.mosaic import own_grid
from geomir.workflows.map_plans import Plan
from geomir.workflows.map_work import Mapper, Seen

_FINER = 5
_IGNORED = 0.25
"""Of an equal share. Training hardly constrains what such a pixel, say a cloud, predicts."""


@dataclass(frozen=True)
class Paint:
    """Sums, for each cell of a fine grid, of 1 and of its pixels' weights, and maybe of more."""

    grid: Grid
    predicts: bool = False

    @classmethod
    def salience(cls, plan: Plan) -> "Paint":
        grid = plan.pixels.under(plan.grid) if plan.pixels else _finer(plan.grid, _FINER)
        return cls(grid.checked("Map a smaller area with --salience."))

    @classmethod
    def predictions(cls, plan: Plan) -> "Paint":
        return cls(_native(plan).checked("Map a smaller area, or give a --resolution."), True)

    def __call__(self, model: Any, bags: Bags) -> Kept:
        assert bags.lon is not None
        assert bags.lat is not None
        shares = model.salience(bags) * np.repeat(bags.counts, bags.counts)
        layers = [np.ones(len(shares)), shares]
        if self.predicts:
            strange = np.repeat(model.assess(bags)["unfamiliar"].to_numpy(), bags.counts)
            layers += [model.pixel_predictions(bags) * shares, strange]
        which, cells = pd.factorize(self.grid.cells_at(bags.lon[:], bags.lat[:]))
        sums = np.stack([np.bincount(which, own) for own in layers], axis=1, dtype=np.float32)
        return {"cells": cells[cells >= 0], "sums": sums[cells >= 0]}

    def means(self, seen: Seen) -> np.ndarray:
        totals = np.zeros((4 if self.predicts else 2, self.grid.size), np.float32)
        for _, arrays in seen:
            for total, own in zip(totals, arrays["sums"].T, strict=True) if arrays else ():
                np.add.at(total, arrays["cells"], own)
        with np.errstate(invalid="ignore"):
            return (totals[1:] / totals[0]).reshape(-1, *self.grid.shape)


def salience_map(mapper: Mapper, plan: Plan, recipe: Recipe) -> Map:
    """Give each pixel's weight, as a multiple of an equal share, averaged over its bags.

    A zone is read whole for this. The bags of a grid overlap, so their samples are enough.
    """
    whole = recipe if plan.zones is None else recipe.model_copy(update={"pixels": None})
    paint = Paint.salience(plan)
    shares = list(map(paint.means, mapper.look([plan], [paint], whole, Tally())))
    return Map(paint.grid, plan.time, ["salience"], shares)


def pixel_map(model: Any, plan: Plan, paint: Paint, seen: Seen, left_out: Tally) -> Map:
    """Map an additive model's prediction for each pixel, with the weight that it gives that."""
    shares, values, strange = paint.means(seen)
    ignored = shares < _IGNORED
    left_out.add("pixel", "that the model gives next to no weight", ignored.sum())
    values = model.as_label(values / np.where(ignored, np.nan, shares))
    unbounded = np.full_like(shares, np.nan)
    planes = np.stack([values, unbounded, unbounded, strange, shares], dtype=np.float32)
    return Map(paint.grid, plan.time, [*BANDS, "salience"], [planes])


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
