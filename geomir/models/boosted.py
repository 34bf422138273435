"""Gradient-boosted trees on statistics of each bag."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from geomir.bags import Bags, ragged
from geomir.models.base import BagModel, Learned
from geomir.models.packing import under, within
from geomir.models.scaling import Scaler
from geomir.models.statistics import statistics
from geomir.models.trees import Trees


@dataclass(eq=False, repr=False, kw_only=True)
class Boosted(BagModel):
    """Learns from each feature's mean, quantiles and standard deviation."""

    name = "boosted"

    trees: Annotated[int, Field(gt=0, le=10_000)] = 200

    def _fit(self, bags: Bags) -> Learned:
        scaler = Scaler.fit(bags.features[:], bags.counts)
        trees = Trees.fit(
            _described(scaler, bags),
            bags.labels,
            trees=self.trees,
            seed=self.random_state,
            classes=self.classifies,
        )
        return Learned(scaler.arrays() | under("trees", trees))

    def _predict(self, bags: Bags) -> np.ndarray:
        return Trees(**within("trees", self.arrays_))(
            _described(Scaler.from_arrays(self.arrays_), bags)
        )


def _described(scaler: Scaler, bags: Bags) -> np.ndarray:
    pixels = scaler(bags.features[:], bags.counts)
    described = statistics(pixels, bags.counts)
    variances = (
        ragged.means(np.square(pixels, dtype=float), bags.counts)
        - described[:, : pixels.shape[1]] ** 2
    )
    # Rounding keeps the order of a bag's pixels from moving it across a threshold.
    return np.hstack([described, np.sqrt(np.maximum(variances, 0))]).astype(np.float32)
