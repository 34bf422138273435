"""A Gaussian process on statistics of each bag."""

from dataclasses import dataclass

import numpy as np

from geomir.models.kernels import KernelModel
from geomir.models.packing import Arrays
from geomir.models.statistics import statistics


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianProcess(KernelModel):
    """Compares bags by each feature's mean and quantiles, and learns which of those matter."""

    name = "gaussian-process"

    def _summarise(self, arrays: Arrays, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return statistics(pixels, counts)
