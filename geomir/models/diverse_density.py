"""Diverse Density (Maron and Lozano-Pérez, 1998): a point near all positive bags and no others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from geomir.models.concepts import ConceptDetector


@dataclass(eq=False, repr=False, kw_only=True)
class DiverseDensity(ConceptDetector):
    """A pixel is a target with the probability exp(-q)."""

    name = "diverse-density"
    peak = 1

    starts: Annotated[int, Field(gt=0)] = 5
    """How many pixels of positive bags the search begins from."""

    def _centres(self, selected: np.ndarray) -> Iterator[np.ndarray]:
        yield from np.random.default_rng(self.random_state).permutation(selected)[
            : self.starts, None
        ]
