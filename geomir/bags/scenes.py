"""What chips remember of the scenes that they were cut from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geomir.spectral import Background


class Targets(NamedTuple):
    """The pixels that a scene's truth marks, and the target that each is of, counting from 0."""

    target: np.ndarray
    row: np.ndarray
    col: np.ndarray

    @property
    def number(self) -> int:
        return int(self.target.max(initial=-1)) + 1

    @property
    def points(self) -> np.ndarray:
        return np.column_stack([self.row, self.col])

    def only(self, kept: np.ndarray) -> "Targets":
        """Keep some of the targets, and number them anew."""
        own = kept[self.target]
        return Targets(np.cumsum(kept)[self.target[own]] - 1, self.row[own], self.col[own])


@dataclass(frozen=True, eq=False)
class Origin:
    background: Background
    targets: Targets
    source: Any
    """The scene's path, or the array that it was given as. A store cannot keep an array."""
