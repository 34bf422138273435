"""The noisy-OR, and fitting by it: a bag is negative only if each of its pixels is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geomir.models.base import Learned
from geomir.models.batches import choose_device
from geomir.models.detector import Detector, Pixels
from geomir.models.packing import Arrays

Weights = dict[str, Tensor]

_TINY = -15.0
"""Below this logarithm, softplus and expm1 of a number are the number itself."""


def noisy_or(log_odds: Tensor, owner: Tensor, bags: int) -> Tensor:
    """Give each bag's log odds from its pixels', which are ``(pixel, cause)``.

    With the hazard h = -log(1 - p), a bag's odds are expm1(Σh). Summing log h keeps that finite
    for any number of pixels, however sure each is.
    """
    hazards = functional.softplus(log_odds.clamp(min=_TINY)).log()
    hazards = torch.where(log_odds < _TINY, log_odds, hazards).logsumexp(dim=1)
    highest = hazards.new_full((bags,), -torch.inf)
    highest = highest.scatter_reduce(0, owner, hazards.detach(), "amax")
    total = hazards.new_zeros(bags).index_add(0, owner, (hazards - highest[owner]).exp())
    log_total = highest + total.log()
    return torch.where(log_total < _TINY, log_total, log_expm1(log_total.clamp(min=_TINY).exp()))


def log_expm1(values: Tensor) -> Tensor:
    return values + (-torch.expm1(-values)).log()


@dataclass(eq=False, repr=False, kw_only=True)
class NoisyOrDetector(Detector):
    """Maximises the likelihood of the bags' labels by L-BFGS, from several starts."""

    iterations: Annotated[int, Field(gt=0)] = 100
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    def _pixel_odds(self, weights: Weights, pixels: Tensor) -> Tensor:
        """Give log odds as ``(pixel, cause)``. Any one cause makes a pixel a target."""
        raise NotImplementedError

    def _penalty(self, weights: Weights) -> Tensor:
        raise NotImplementedError

    def _starts(self, pixels: Pixels) -> Iterator[Arrays]:
        raise NotImplementedError

    def _learn(self, pixels: Pixels) -> Learned:
        misfit = self._misfit(pixels)
        fits = (
            self._minimise(lambda weights: misfit(weights) + self._penalty(weights), start)
            for start in self._starts(pixels)
        )
        loss, arrays = min(fits, key=lambda fit: np.nan_to_num(fit[0], nan=np.inf))
        return Learned(arrays, {"loss": loss})

    def _misfit(self, pixels: Pixels) -> Callable[[Weights], Tensor]:
        """Make the negative log likelihood."""
        values, labels = self._put(pixels.values), self._put(pixels.labels)
        owner = self._owners(pixels.counts)

        def misfit(weights: Weights) -> Tensor:
            odds = noisy_or(self._pixel_odds(weights, values), owner, len(labels))
            return functional.binary_cross_entropy_with_logits(odds, labels, reduction="sum")

        return misfit

    def _minimise(self, loss: Callable[[Weights], Tensor], start: Arrays) -> tuple[float, Arrays]:
        weights = {name: self._put(value).requires_grad_() for name, value in start.items()}
        optimiser = torch.optim.LBFGS(
            weights.values(),
            max_iter=self.iterations,
            history_size=10,
            tolerance_change=1e-7,
            line_search_fn="strong_wolfe",
        )

        def closure() -> Tensor:
            optimiser.zero_grad()
            (value := loss(weights)).backward()
            return value.detach()

        optimiser.step(closure)
        return float(closure()), {name: own.detach().cpu().numpy() for name, own in weights.items()}

    def _odds_of(self, arrays: Arrays, pixels: np.ndarray) -> Tensor:
        return self._pixel_odds({k: self._put(v) for k, v in arrays.items()}, self._put(pixels))

    def _score(self, arrays: Arrays, pixels: np.ndarray) -> np.ndarray:
        return self._odds_of(arrays, pixels).logsumexp(dim=1).cpu().numpy()

    def _log_odds(self, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        odds = noisy_or(self._odds_of(self.arrays_, pixels), self._owners(counts), len(counts))
        return odds.cpu().numpy()

    def _owners(self, counts: np.ndarray) -> Tensor:
        owners = np.repeat(np.arange(len(counts)), counts)
        return torch.tensor(owners, device=choose_device(self.device))

    def _put(self, values: np.ndarray) -> Tensor:
        device = choose_device(self.device)
        precision = torch.float32 if device.type == "mps" else torch.float64
        return torch.tensor(np.ascontiguousarray(values), dtype=precision, device=device)
