"""EM-MIR (Wang, Lan and Vucetic, 2012): each pixel has some chance of being the prime one."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import Learned
from geomir.models.wrapping import WrappingModel, regress


@dataclass(eq=False, repr=False, kw_only=True)
class Em(WrappingModel):
    """A mixture, in which a pixel is likelier the nearer it predicts to its bag's median."""

    name = "em"

    rounds: Annotated[int, Field(gt=0)] = 4

    def _learn(self, pixels: np.ndarray, bags: Bags) -> Learned:
        labels = np.repeat(bags.labels, bags.counts)
        chances = np.repeat(1 / bags.counts, bags.counts)
        for _ in range(self.rounds + 1):
            # Repeating each pixel by its chance serves regressors that take no weights too.
            steps = (np.arange(len(pixels)) + 0.5) * len(bags) / len(pixels)
            drawn = np.searchsorted(np.cumsum(chances), steps)
            arrays = self._regressor(pixels[drawn], labels[drawn])
            predictions = regress(arrays, pixels)
            errors = (predictions - labels) ** 2
            variance = np.average(errors, weights=chances) or 1
            chances = ragged.softmax(
                _log_prior(predictions, bags.counts) - errors / variance / 2, bags.counts
            )
        return Learned(arrays)

    def _pool(self, predictions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        chances = ragged.softmax(_log_prior(predictions, counts), counts)
        return np.add.reduceat(chances * predictions, ragged.starts_of(counts))


def _log_prior(predictions: np.ndarray, counts: np.ndarray) -> np.ndarray:
    distances = np.abs(predictions - np.repeat(ragged.medians(predictions, counts), counts))
    typical = np.repeat(ragged.means(distances, counts), counts)
    return -distances / np.where(typical > 0, typical, 1)
