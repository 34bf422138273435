"""Instance-MIR: every pixel is given its bag's label."""

from dataclasses import dataclass

import numpy as np

from geomir.bags import Bags
from geomir.models.base import Learned
from geomir.models.wrapping import AveragingModel


@dataclass(eq=False, repr=False, kw_only=True)
class Instance(AveragingModel):
    name = "instance"

    def _learn(self, pixels: np.ndarray, bags: Bags) -> Learned:
        return Learned(self._regressor(pixels, np.repeat(bags.labels, bags.counts)))
