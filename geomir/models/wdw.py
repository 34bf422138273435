"""Whiten-dewhiten (after Mayer, Bucholtz and Scribner, 2003): the baseline that ignores bags."""

from dataclasses import dataclass

import numpy as np

from geomir.models.detector import Pixels, SignatureDetector
from geomir.models.packing import Arrays
from geomir.spectral.filters import matched_filter, unit


@dataclass(eq=False, repr=False, kw_only=True)
class Wdw(SignatureDetector):
    """A matched filter for the mean of all the positive bags' pixels.

    Whitening each scene by its own statistics is what carries the signature between scenes.
    """

    name = "wdw"

    def _directions(self, pixels: Pixels) -> np.ndarray:
        return unit(pixels.positive.values.mean(axis=0, keepdims=True))

    def _score(self, arrays: Arrays, pixels: np.ndarray) -> np.ndarray:
        return matched_filter(pixels, arrays["directions"])
