"""What the methods that wrap an ordinary regressor share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import REGRESSION, BagModel, Learned
from geomir.models.encoding import beside, facts_of
from geomir.models.packing import Arrays, under, within
from geomir.models.scaling import Scaler
from geomir.models.trees import Trees

_TREES = 60


def _known(regressor: Any) -> Any:
    named = isinstance(regressor, str) and regressor in ("trees", "linear")
    if not (named or (isinstance(regressor, BaseEstimator) and hasattr(regressor, "predict"))):
        raise ValueError("it should be trees, linear or a scikit-learn regressor, like SVR()")
    return regressor


Regressor = Annotated[Any, AfterValidator(_known)]


@dataclass(eq=False, repr=False, kw_only=True)
class WrappingModel(BagModel):
    """By default a regressor predicts for each pixel, and the bag gets the mean or the median."""

    tasks = (REGRESSION,)

    regressor: Regressor = "trees"
    """``trees``, ``linear``, or any scikit-learn regressor, which cannot then be saved."""
    moments: Annotated[int, Field(ge=0, le=10)] = 0
    """How many of its bag's raw moments are added to each pixel's features."""

    def _learn(self, pixels: np.ndarray, bags: Bags) -> Learned:
        """Learn from the scaled pixels of `bags`."""
        raise NotImplementedError

    def _pool(self, predictions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, bags: Bags) -> Learned:
        scaler = Scaler.of(bags, self.moments)
        learned = self._learn(self._scaled(scaler.arrays(), bags), bags)
        return learned._replace(arrays=scaler.arrays() | learned.arrays)

    def _predict(self, bags: Bags) -> np.ndarray:
        return self._pool(regress(self.arrays_, self._scaled(self.arrays_, bags)), bags.counts)

    def _scaled(self, arrays: Arrays, bags: Bags) -> np.ndarray:
        pixels = Scaler.from_arrays(arrays)(bags.features[:], bags.counts)
        return beside(pixels, facts_of(bags), bags.counts)

    def _regressor(self, inputs: np.ndarray, labels: np.ndarray) -> Arrays:
        """Fit the regressor, as arrays for `regress`."""
        if not isinstance(self.regressor, str):
            return {"foreign": clone(self.regressor).fit(inputs, labels)}
        if self.regressor == "trees":
            return under("trees", Trees.fit(inputs, labels, trees=_TREES, seed=self.random_state))
        return ridge(inputs, labels)


@dataclass(eq=False, repr=False, kw_only=True)
class AveragingModel(WrappingModel):
    statistic: Literal["mean", "median"] = "mean"

    def _pool(self, predictions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return (ragged.means if self.statistic == "mean" else ragged.medians)(predictions, counts)


def ridge(inputs: np.ndarray, labels: np.ndarray) -> Arrays:
    line = Ridge().fit(inputs.astype(float), labels)
    return {"linear": np.append(line.coef_, line.intercept_)}


def regress(arrays: Arrays, inputs: np.ndarray) -> np.ndarray:
    if "foreign" in arrays:
        return np.ravel(arrays["foreign"].predict(inputs))
    if "linear" in arrays:
        return inputs @ arrays["linear"][:-1] + arrays["linear"][-1]
    return Trees(**within("trees", arrays))(inputs)
