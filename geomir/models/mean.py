"""The baseline that looks at no pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geomir.bags import Bags
from geomir.models.base import BagRegressor


@dataclass(eq=False, repr=False, kw_only=True)
class MeanRegressor(BagRegressor):
    """Predicts the mean of the training labels. A model that cannot beat it has no skill."""

    name = "mean"

    def _fit(self, bags: Bags) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        return {"mean": bags.labels.mean(keepdims=True)}, {}

    def _predict(self, bags: Bags) -> np.ndarray:
        return np.full(len(bags), self.arrays_["mean"][0])
