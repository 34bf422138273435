"""A Gaussian process on statistics of each bag."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from geomir.bags import ragged
from geomir.models.base import Arrays
from geomir.models.kernels import KernelModel


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianProcess(KernelModel):
    """Compares bags by each feature's mean, least and greatest value, with a Laplace kernel."""

    name = "gaussian-process"

    def _summarise(self, arrays: Arrays, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        extremes = (
            own.reduceat(pixels, ragged.starts_of(counts)) for own in (np.minimum, np.maximum)
        )
        return np.hstack([ragged.means(pixels, counts), *extremes])

    def _distances(self, vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return cdist(vectors, others, "cityblock")
