"""What Diverse Density and RSF-MIL share: targets as ellipsoids about points in feature space."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from torch import Tensor

from geomir.models.base import Learned
from geomir.models.detector import Pixels
from geomir.models.likelihood import NoisyOrDetector, Weights, log_expm1
from geomir.models.mi_smf import select
from geomir.models.packing import Arrays
from geomir.spectral.filters import unit

_NEAREST = 1e-6
"""A pixel at a concept's very centre would have infinite odds."""


@dataclass(eq=False, repr=False, kw_only=True)
class ConceptDetector(NoisyOrDetector):
    """A pixel's odds are `peak` / expm1(q), at the squared, scaled distance q from a concept."""

    peak: ClassVar[float]

    components: Annotated[int, Field(ge=0)] = 10
    """The leading axes of the positive bags' pixels that distances are taken in. 0 is all."""

    def _centres(self, selected: np.ndarray) -> Iterator[np.ndarray]:
        """Give starts, as ``(concept, axis)``, from the likeliest pixel of each positive bag."""
        raise NotImplementedError

    def _learn(self, pixels: Pixels) -> Learned:
        axes, positive = np.eye(pixels.values.shape[1]), pixels.positive.values.astype(float)
        if 0 < self.components < len(axes):
            # In hundreds of whitened bands, noise puts all pixels equally far from any point.
            axes = np.linalg.eigh(positive.T @ positive)[1][:, ::-1][:, : self.components]
        axes = axes / (np.sqrt((pixels.values @ axes).var(axis=0).sum()) or 1) * 2
        arrays, notes, _ = super()._learn(pixels._replace(values=pixels.values @ axes))
        return Learned(
            arrays | {"axes": axes, "signature": unit(arrays["centres"] @ axes.T)}, notes
        )

    def _starts(self, pixels: Pixels) -> Iterator[Arrays]:
        for centres in self._centres(select(pixels, 1, self.random_state)[1]):
            yield {"centres": centres, "log_scales": np.zeros_like(centres)}

    def _pixel_odds(self, weights: Weights, pixels: Tensor) -> Tensor:
        pixels = pixels @ weights["axes"] if "axes" in weights else pixels
        scales, centres = weights["log_scales"].exp(), weights["centres"]
        distances = pixels.square() @ scales.T - 2 * pixels @ (scales * centres).T
        distances = distances + (scales * centres.square()).sum(dim=1)
        return np.log(self.peak) - log_expm1(distances.clamp(min=_NEAREST))

    def _penalty(self, weights: Weights) -> Tensor:
        return weights["log_scales"].square().sum() / 2
