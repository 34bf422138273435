"""Cluster-MIR (Wagstaff, Lane and Roper, 2008): one kind of pixel is responsible for the label."""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import Learned
from geomir.models.encoding import beside, facts_of
from geomir.models.inputs import BagsLike
from geomir.models.packing import Arrays
from geomir.models.wrapping import Regressor, WrappingModel, regress
from geomir.validation import set_aside

_CLUSTERED_PIXELS = 10_000
_STARTS = 8


@dataclass(eq=False, repr=False, kw_only=True)
class Cluster(WrappingModel):
    """Clusters the pixels, and keeps the cluster whose mean in each bag predicts best."""

    name = "cluster"

    regressor: Regressor = "linear"
    clusters: Annotated[int, Field(gt=0, le=200)] = 5

    def salience(self, X: BagsLike) -> np.ndarray:
        """Give each pixel's weight, bag after bag. A bag's weights add up to 1."""
        weights = (
            _weights(self.arrays_, self._scaled(self.arrays_, own), own.counts)
            for own in self._chunks(X)
        )
        return np.concatenate([np.empty(0), *weights])

    def _learn(self, pixels: np.ndarray, bags: Bags) -> Learned:
        some = np.random.default_rng(self.random_state).permutation(len(pixels))[:_CLUSTERED_PIXELS]
        mixture = GaussianMixture(
            min(self.clusters, len(some)),
            covariance_type="diag",
            reg_covar=1e-3,
            init_params="k-means++",
            n_init=_STARTS,
            random_state=self.random_state % 2**32,
        )
        # Clusters that are not quite settled, or that coincide, serve as well.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(pixels[some].astype(float))
        arrays = {
            "centres": mixture.means_,
            "precisions": mixture.precisions_,
            "shares": mixture.weights_,
        }
        aside = set_aside(bags, 0.2, self.random_state)

        def error(cluster: int) -> float:
            means = _exemplars(arrays | {"chosen": np.array([cluster])}, pixels, bags)
            fitted = self._regressor(means[~aside], bags.labels[~aside])
            return float(np.mean((regress(fitted, means[aside]) - bags.labels[aside]) ** 2))

        arrays["chosen"] = np.array([min(range(mixture.n_components), key=error)])
        return Learned(arrays | self._regressor(_exemplars(arrays, pixels, bags), bags.labels))

    def _predict(self, bags: Bags) -> np.ndarray:
        return regress(
            self.arrays_, _exemplars(self.arrays_, self._scaled(self.arrays_, bags), bags)
        )

    def _scaled(self, arrays: Arrays, bags: Bags) -> np.ndarray:
        """Leave the covariates out of the clusters, which are of kinds of pixel and not of bag."""
        return super()._scaled(arrays, replace(bags, encoded=None))


def _weights(arrays: Arrays, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centres, precisions = arrays["centres"], arrays["precisions"]
    constants = (
        np.log(arrays["shares"]) + (np.log(precisions) - precisions * centres**2).sum(axis=1) / 2
    )
    densities = constants + pixels @ (precisions * centres).T - pixels**2 @ precisions.T / 2
    return ragged.softmax(log_softmax(densities, axis=1)[:, arrays["chosen"][0]], counts)


def _exemplars(arrays: Arrays, pixels: np.ndarray, bags: Bags) -> np.ndarray:
    means = np.add.reduceat(pixels * _weights(arrays, pixels, bags.counts)[:, None], bags.starts)
    return beside(means, facts_of(bags))
