"""MI-RVM (Raykar and others, 2008): logistic noisy-OR that switches off the bands it can spare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from geomir.models.base import Learned
from geomir.models.detector import Pixels
from geomir.models.likelihood import NoisyOrDetector, Weights
from geomir.models.noisy_or import NoisyOr

_SWITCHED_OFF = 1e6
_SETTLED = 1e-3


@dataclass(eq=False, repr=False, kw_only=True)
class MiRvm(NoisyOrDetector):
    """Each weight has a Gaussian prior, whose precision is fitted by type II maximum likelihood."""

    name = "mi-rvm"

    rounds: Annotated[int, Field(gt=0)] = 12
    """The most times that the precisions are fitted."""

    def _pixel_odds(self, weights: Weights, pixels: Tensor) -> Tensor:
        return pixels @ weights["weight"].T + weights["bias"]

    def _learn(self, pixels: Pixels) -> Learned:
        features = pixels.values.shape[1]
        kept, precision = np.arange(features), np.ones(features)
        first = NoisyOr(ridge=1, device=self.device, random_state=self.random_state)
        start = first._learn(pixels)[0]
        arrays = {"weight": start["linear"], "bias": start["bias"]}
        for remaining in reversed(range(self.rounds + 1)):
            misfit = self._misfit(pixels._replace(values=pixels.values[:, kept]))
            arrays = self._minimise(partial(_posterior, misfit, self._put(precision)), arrays)[1]
            # MacKay's update has the fixed point of the paper's, and reaches it sooner.
            determined = 1 - precision * self._variances(misfit, arrays, precision)
            new = np.maximum(determined, 1e-12) / np.maximum(arrays["weight"][0] ** 2, 1e-30)
            alive = (new < _SWITCHED_OFF) | (new == new.min())
            if not remaining or np.abs(np.log(new / precision)).max() < _SETTLED:
                break
            kept, precision = kept[alive], np.minimum(new[alive], _SWITCHED_OFF)
            arrays["weight"] = arrays["weight"][:, alive]
        weight = np.zeros((1, features))
        weight[:, kept] = arrays["weight"]
        return Learned(arrays | {"weight": weight}, {"bands_kept": len(kept)})

    def _variances(
        self, misfit: Callable[[Weights], Tensor], arrays: dict[str, np.ndarray], prior: np.ndarray
    ) -> np.ndarray:
        """Give each weight's posterior variance, by Laplace's approximation."""
        at = self._put(np.append(arrays["weight"], arrays["bias"]))
        hessian = torch.autograd.functional.hessian(
            lambda own: misfit({"weight": own[None, :-1], "bias": own[-1:]}), at
        )
        # Positive bags can curve the likelihood the wrong way.
        values, vectors = np.linalg.eigh(hessian.cpu().numpy())
        curvature = (vectors * np.maximum(values, 0)) @ vectors.T + np.diag([*prior, 1e-6])
        return np.linalg.inv(curvature).diagonal()[:-1]


def _posterior(misfit: Callable[[Weights], Tensor], precision: Tensor, weights: Weights) -> Tensor:
    return misfit(weights) + (precision * weights["weight"].square()).sum() / 2
