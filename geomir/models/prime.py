"""Prime-MIR (Ray and Page, 2001): one pixel of each bag is responsible for its label."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import Learned
from geomir.models.packing import Arrays
from geomir.models.wrapping import AveragingModel, Regressor, regress


@dataclass(eq=False, repr=False, kw_only=True)
class Prime(AveragingModel):
    """Fits to the pixel of each bag that fits best, and repeats until those stay the same."""

    name = "prime"

    regressor: Regressor = "linear"
    rounds: Annotated[int, Field(gt=0)] = 30
    starts: Annotated[int, Field(gt=0)] = 5
    """The first start is from the bags' means, and the others from a random pixel of each."""

    def _learn(self, pixels: np.ndarray, bags: Bags) -> Learned:
        rng = np.random.default_rng(self.random_state)
        starts = [ragged.means(pixels, bags.counts)]
        starts += [pixels[bags.starts + rng.integers(bags.counts)] for _ in range(self.starts - 1)]
        return Learned(
            min((self._settle(own, pixels, bags) for own in starts), key=lambda fit: fit[0])[1]
        )

    def _settle(self, primes: np.ndarray, pixels: np.ndarray, bags: Bags) -> tuple[float, Arrays]:
        labels, rows = np.repeat(bags.labels, bags.counts), np.empty(0, int)
        for _ in range(self.rounds):
            arrays = self._regressor(primes, bags.labels)
            errors = (regress(arrays, pixels) - labels) ** 2
            before, rows = rows, ragged.argmax(-errors, bags.counts)
            if np.array_equal(before, rows):
                break
            primes = pixels[rows]
        return float(errors[rows].mean()), arrays
