"""Pruning-MIR (Wang and others, 2008): outlying pixels are dropped while that helps."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import Learned
from geomir.models.wrapping import AveragingModel, regress
from geomir.validation import set_aside


@dataclass(eq=False, repr=False, kw_only=True)
class Pruning(AveragingModel):
    """Each round drops the same share of every bag: the pixels farthest from its median."""

    name = "pruning"
    stops_early = True

    statistic: Literal["mean", "median"] = "median"
    share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """Of the pixels that remain."""
    rounds: Annotated[int, Field(gt=0)] = 8

    def _learn(self, pixels: np.ndarray, bags: Bags) -> Learned:
        aside = set_aside(bags, 0.2, self.random_state)
        judged = np.repeat(aside, bags.counts)
        labels, rows, counts = (
            np.repeat(bags.labels, bags.counts),
            np.flatnonzero(~judged),
            bags.counts[~aside],
        )
        best, least, held_out = Learned({}), np.inf, np.full(len(bags), np.nan)
        for pruned in range(self.rounds + 1):
            arrays = self._regressor(pixels[rows], labels[rows])
            held_out[aside] = self._pool(regress(arrays, pixels[judged]), bags.counts[aside])
            if (error := np.mean((held_out - bags.labels)[aside] ** 2)) >= least:
                break
            best, least = Learned(arrays, {"rounds": pruned}, held_out.copy()), error
            predictions = regress(arrays, pixels[rows])
            distances = np.abs(predictions - np.repeat(ragged.medians(predictions, counts), counts))
            limits = ragged.quantiles(distances, counts, np.array([1 - self.share]))[:, 0]
            kept = distances <= np.repeat(limits, counts)
            rows, counts = rows[kept], np.add.reduceat(kept, ragged.starts_of(counts), dtype=int)
        return best
