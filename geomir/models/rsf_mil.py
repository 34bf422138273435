"""After RSF-MIL (Bolton and Gader): the target as a random set, the union of several grains."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.cluster import KMeans

from geomir.models.concepts import ConceptDetector


@dataclass(eq=False, repr=False, kw_only=True)
class RsfMil(ConceptDetector):
    """A grain of random radius covers a pixel with the probability 2 / (1 + exp(q))."""

    name = "rsf-mil"
    peak = 2

    grains: Annotated[int, Field(gt=0, le=64)] = 3

    def _centres(self, selected: np.ndarray) -> Iterator[np.ndarray]:
        grains = min(self.grains, len(np.unique(selected, axis=0)))
        yield KMeans(grains, random_state=self.random_state % 2**32).fit(selected).cluster_centers_
