"""Attention-MIR (Uriot, 2019): the network learns which of a bag's pixels to trust."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from geomir.models.base import BagsLike
from geomir.models.networks import BagNetwork, RecurrentAttention, perceptron
from geomir.models.neural import NeuralModel


@dataclass(eq=False, repr=False, kw_only=True)
class Attention(NeuralModel):
    """An LSTM reads the bag several times, each read choosing where the next one looks."""

    name = "attention"

    steps: Annotated[int, Field(gt=0, le=32)] = 2
    """How many times the bag is read. The first read's query has not seen the bag yet."""
    scoring: Literal["dot", "linear", "concat"] = "dot"
    """How a pixel is scored against the query (equation 8)."""

    def salience(self, X: BagsLike) -> np.ndarray:
        """Give each pixel's weight in the last read, bag after bag. A bag's weights add up to 1."""
        weights = (self._run(self.arrays_, chunk)[1] for chunk in self._chunks(X))
        return np.concatenate([np.empty(0, np.float32), *weights])

    def _network(self, inputs: int) -> BagNetwork:
        pooling = RecurrentAttention(self.width, self.steps, self.scoring)
        encoder = perceptron(inputs, self.width, self.layers)
        return BagNetwork(encoder, pooling, 2 * self.width, self.width)
