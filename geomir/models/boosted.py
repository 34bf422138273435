"""Gradient-boosted trees on statistics of each bag."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import BagModel, Learned
from geomir.models.encoding import facts_of
from geomir.models.packing import Arrays, under, within
from geomir.models.scaling import Scaler
from geomir.models.statistics import statistics
from geomir.models.trees import Trees
from geomir.models.wrapping import regress, ridge
from geomir.validation import inner_folds


@dataclass(eq=False, repr=False, kw_only=True)
class Boosted(BagModel):
    """Learns from each feature's mean, quantiles and standard deviation."""

    name = "boosted"
    streams = True

    trees: Annotated[int, Field(gt=0, le=10_000)] = 200

    def _fit(self, bags: Bags) -> Learned:
        scaler = Scaler.of(bags)
        arrays, guesses = _linear_guesses(bags, self.random_state)
        trees = Trees.fit(
            _described(scaler, bags, guesses),
            bags.labels,
            trees=self.trees,
            seed=self.random_state,
            classes=self.classifies,
        )
        return Learned(scaler.arrays() | arrays | under("trees", trees))

    def _predict(self, bags: Bags) -> np.ndarray:
        facts = facts_of(bags)
        guesses = regress(self.arrays_, facts)[:, None] if "linear" in self.arrays_ else facts
        described = _described(Scaler.from_arrays(self.arrays_), bags, guesses)
        return Trees(**within("trees", self.arrays_))(described)


def _linear_guesses(bags: Bags, seed: int) -> tuple[Arrays, np.ndarray]:
    """Fit a line to the covariates, and give its predictions for places that it did not see.

    With that as a feature, trees can use many rare categories, each too small for a leaf.
    """
    if not (facts := facts_of(bags)).shape[1]:
        return {}, facts
    arrays = ridge(facts, bags.labels)
    guesses = regress(arrays, facts)
    for taught, test in inner_folds(bags, seed):
        guesses[test] = regress(ridge(facts[taught], bags.labels[taught]), facts[test])
    return arrays, guesses[:, None]


def _described(scaler: Scaler, bags: Bags, guesses: np.ndarray) -> np.ndarray:
    summaries = bags.by_chunks(partial(_summarised, scaler))
    return np.hstack([summaries, facts_of(bags), guesses], dtype=np.float32)


def _summarised(scaler: Scaler, bags: Bags) -> np.ndarray:
    pixels = scaler(bags.features[:], bags.counts)
    described = statistics(pixels, bags.counts)
    variances = (
        ragged.means(np.square(pixels, dtype=float), bags.counts)
        - described[:, : pixels.shape[1]] ** 2
    )
    # Rounding keeps the order of a bag's pixels from moving it across a threshold.
    spreads = np.sqrt(np.maximum(variances, 0))
    return np.hstack([described, spreads], dtype=np.float32)
