"""MI-ACE (Zare, Jiao and Glenn, 2018): MI-SMF on directions alone, so faint pixels count too."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from geomir.models.mi_smf import MiSmf
from geomir.models.packing import Arrays
from geomir.spectral.filters import ace, matched_filter, unit

FILTERS = {"ace": ace, "matched": matched_filter}


@dataclass(eq=False, repr=False, kw_only=True)
class MiAce(MiSmf):
    name = "mi-ace"

    filter: Literal["ace", "matched"] = "ace"
    """How pixels are scored once the signature is known: by angle, or by angle and strength."""

    def _compared(self, pixels: np.ndarray) -> np.ndarray:
        return unit(pixels)

    def _score(self, arrays: Arrays, pixels: np.ndarray) -> np.ndarray:
        return FILTERS[self.filter](pixels, arrays["directions"])
