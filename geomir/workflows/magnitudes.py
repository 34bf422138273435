"""Catching inputs on another scale than a model's, such as NDVI of 7000 for 0.7."""

import numpy as np

from geomir.bags import Bags
from geomir.errors import MismatchError
from geomir.models.base import BagModel
from geomir.readers.scene import is_measurement

_FACTOR = 50
"""Below the usual scales of 100, 255 and 10,000, and above what a new landscape does."""


class UnitCheck:
    """Watches bags go by. It judges all of them together, since some may be only sea or cloud."""

    def __init__(self, model: BagModel) -> None:
        self.trained: dict[str, float] = model.training_["magnitudes"]
        self.seen: dict[str, list[float]] = {}

    def note(self, bags: Bags) -> Bags:
        for band, magnitude in bags.magnitudes().items():
            self.seen.setdefault(band, []).append(magnitude)
        return bags

    def require_alike(self, holder: str) -> None:
        bands = [band for band in self.seen if self.trained.get(band) and is_measurement(band)]
        large = [
            band for band in bands if np.median(self.seen[band]) > self.trained[band] * _FACTOR
        ]
        small = [band for band in bands if max(self.seen[band]) < self.trained[band] / _FACTOR]
        if odd := large or (small if small == bands else []):
            raise MismatchError(
                f"{holder} have {odd[0]} of up to about {max(self.seen[odd[0]]):.3g}, and the "
                f"model knows about {self.trained[odd[0]]:.3g}. Bring them to that with --scale."
            )
