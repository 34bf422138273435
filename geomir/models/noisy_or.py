"""Logistic regression, or a small network, for pixels whose labels are those of their bags."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor

from geomir.models.base import Learned
from geomir.models.detector import Pixels
from geomir.models.likelihood import NoisyOrDetector, Weights
from geomir.models.mi_smf import select
from geomir.models.packing import Arrays
from geomir.spectral.filters import unit


@dataclass(eq=False, repr=False, kw_only=True)
class NoisyOr(NoisyOrDetector):
    name = "noisy-or"

    ridge: Annotated[float, Field(gt=0)] = 10
    """Adds ridge·|w|²/2 to the summed loss. More suits large targets, and less faint ones."""
    hidden: Annotated[int, Field(ge=0, le=1024)] = 0
    """Units of a hidden layer beside the linear term. With none, the model is logistic."""

    def _pixel_odds(self, weights: Weights, pixels: Tensor) -> Tensor:
        odds = pixels @ weights["linear"].T + weights["bias"]
        if self.hidden:
            inner = (pixels @ weights["inner"] + weights["inner_bias"]).tanh()
            # Scaled so that the ridge holds a path through two layers as loosely as through one.
            odds = odds + inner @ weights["outer"] * self.ridge
        return odds

    def _penalty(self, weights: Weights) -> Tensor:
        squares = [own.square().sum() for name, own in weights.items() if "bias" not in name]
        return self.ridge / 2 * sum(squares[1:], squares[0])

    def _starts(self, pixels: Pixels) -> Iterator[Arrays]:
        """Start from nothing, which suits large targets, and from MI-ACE, for faint ones."""
        rng, features = np.random.default_rng(self.random_state), pixels.values.shape[1]
        network = {
            "inner": rng.normal(size=(features, self.hidden)) / np.sqrt(features),
            "inner_bias": rng.normal(size=self.hidden),
            "outer": rng.normal(size=(self.hidden, 1)) / self.ridge / np.sqrt(self.hidden or 1),
        }
        # A bag's odds grow with its size, and this bias starts them near even.
        shared = {
            "bias": -np.log(pixels.counts.mean(keepdims=True)),
            **(network if self.hidden else {}),
        }
        direction = select(pixels._replace(values=unit(pixels.values)), 1, self.random_state)[0]
        yield {"linear": np.zeros((1, features)), **shared}
        yield {"linear": direction, **shared}

    def _learn(self, pixels: Pixels) -> Learned:
        arrays, notes, _ = super()._learn(pixels)
        return Learned(
            arrays | ({} if self.hidden else {"signature": unit(arrays["linear"])}), notes
        )
