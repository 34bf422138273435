"""The parts that a neural model is composed of: an encoder, a pooling and a head."""

import torch
from torch import Tensor, nn


def perceptron(inputs: int, width: int, layers: int) -> nn.Sequential:
    sizes = [inputs, *[width] * (layers - 1)]
    return nn.Sequential(*(part for n in sizes for part in (nn.Linear(n, width), nn.SiLU())))


class BagNetwork(nn.Module):
    """Encodes each pixel, pools the bag, and predicts from the pooled vector."""

    def __init__(self, encoder: nn.Module, pooling: nn.Module, pooled: int, hidden: int) -> None:
        super().__init__()
        self.encoder, self.pooling = encoder, pooling
        layers = perceptron(pooled, hidden, 1) if hidden else ()
        self.head = nn.Sequential(*layers, nn.Linear(hidden or pooled, 1))
        # Training then starts from the mean label, the right answer when there is no skill.
        for parameter in self.head[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, pixels: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """Take ``(bag, pixel, feature)`` and give each bag's prediction and each pixel's weight."""
        pooled, weights = self.pooling(self.encoder(pixels), padding)
        return self.head(pooled).squeeze(1), weights


class MeanPooling(nn.Module):
    def forward(self, memory: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        weights = ~padding / (~padding).sum(dim=1, keepdim=True)
        return _weighted(memory, weights), weights


class GatedPooling(nn.Module):
    """Scores each pixel by wᵀ(tanh(Vm) · sigmoid(Um))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = -(-width // 2)
        self.both, self.w = nn.Linear(width, 2 * half), nn.Linear(half, 1, bias=False)

    def forward(self, memory: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        signal, gate = self.both(memory).chunk(2, dim=2)
        scores = self.w(signal.tanh() * gate.sigmoid()).squeeze(2)
        weights = scores.masked_fill(padding, -torch.inf).softmax(dim=1)
        return _weighted(memory, weights), weights


class RecurrentAttention(nn.Module):
    """Equations 2 to 6 of attention-MIR: an LSTM reads the bag `steps` times, as in Set2Set."""

    def __init__(self, width: int, steps: int, score: str) -> None:
        super().__init__()
        self.steps = steps
        self.lstm = nn.LSTMCell(2 * width, width)
        self.score = SCORES[score](width)

    def forward(self, memory: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        summary, state = memory.new_zeros(len(memory), self.lstm.input_size), None
        for _ in range(self.steps):
            state = self.lstm(summary, state)
            query = state[0]
            weights = self.score(memory, query).masked_fill(padding, -torch.inf).softmax(dim=1)
            summary = torch.cat([query, _weighted(memory, weights)], dim=1)
        return summary, weights


class DotScore(nn.Module):
    """mᵀq"""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, memory: Tensor, query: Tensor) -> Tensor:
        return (query[:, None] @ memory.mT).squeeze(1)


class LinearScore(DotScore):
    """mᵀWq"""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.w = nn.Linear(width, width, bias=False)

    def forward(self, memory: Tensor, query: Tensor) -> Tensor:
        return super().forward(memory, self.w(query))


class ConcatScore(nn.Module):
    """vᵀ tanh(W[m, q]), with W in two halves so that q is not copied for every pixel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.w_memory = nn.Linear(width, width, bias=False)
        self.w_query = nn.Linear(width, width, bias=False)
        self.v = nn.Linear(width, 1, bias=False)

    def forward(self, memory: Tensor, query: Tensor) -> Tensor:
        return self.v(torch.tanh(self.w_memory(memory) + self.w_query(query)[:, None])).squeeze(2)


SCORES = {"dot": DotScore, "linear": LinearScore, "concat": ConcatScore}


def _weighted(memory: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, None] @ memory).squeeze(1)
