"""Turning covariates into numbers, by what the training bags alone show of them."""

from collections.abc import Sequence
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse, stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils.extmath import randomized_svd

from geomir.bags import Bags, Covariate, covariates
from geomir.bags.record import Record

_FARTHEST = 8.0
"""Standard deviations. A slip of the finger then gives a poor prediction, and not an absurd one."""
_SKEWED = 1.0
_MOST_LEVELS = 1000
_MOST_WORDS, _TOPICS = 4000, 40


class Number(Record):
    """Standardised, after a logarithm if it is skewed. If it was ever empty, a column says when."""

    kind: Literal["number"] = "number"
    least: float | None
    """The least value, if logarithms are taken."""
    centre: float
    factor: float
    gappy: bool
    span: tuple[float, float]
    """Beyond the training values by half their range, on the scale that the model sees."""

    @classmethod
    def fit(cls, column: pd.Series) -> "Number":
        known = column.dropna().to_numpy()
        least = float(known.min()) if is_skewed(known) else None
        values = np.log(known) if least else known
        varies = len(set(values)) > 1
        low, high = (values.min(), values.max()) if len(values) else (0, 0)
        return cls(
            span=(1.5 * low - high / 2, 1.5 * high - low / 2),
            least=least,
            centre=values.mean() if len(values) else 0,
            factor=1 / values.std() if varies else 0,
            gappy=len(known) < len(column),
        )

    def __call__(self, column: pd.Series) -> np.ndarray:
        scaled = ((self._drawn_in(column) - self.centre) * self.factor).clip(-_FARTHEST, _FARTHEST)
        return np.column_stack([scaled.fillna(0), *[scaled.isna()] * self.gappy])

    def is_new(self, column: pd.Series) -> np.ndarray:
        usual = self._drawn_in(column).between(*self.span)
        return np.where(column.isna(), not self.gappy, ~usual)

    def _drawn_in(self, column: pd.Series) -> pd.Series:
        return np.log(column.clip(self.least / 10)) if self.least else column


class Category(Record):
    """A column for each value, and an empty cell is one of those. An unseen value has none."""

    kind: Literal["category"] = "category"
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, column: pd.Series) -> "Category":
        counts = covariates.levels(column).value_counts().sort_index()
        return cls(levels=tuple(counts.nlargest(_MOST_LEVELS).index))

    def __call__(self, column: pd.Series) -> np.ndarray:
        return self._codes(column)[:, None] == np.arange(len(self.levels))

    def is_new(self, column: pd.Series) -> np.ndarray:
        return self._codes(column) < 0

    def _codes(self, column: pd.Series) -> np.ndarray:
        known = {normalize("NFC", level): code for code, level in enumerate(self.levels)}
        return covariates.levels(column).map(known).fillna(-1).to_numpy(int)


class Text(Record):
    """Which words appear, reduced to their first singular directions."""

    kind: Literal["text"] = "text"
    words: tuple[str, ...]
    axes: Any = Field(default=None, exclude=True)
    """``(word, topic)``. It is saved as an array."""

    @classmethod
    def fit(cls, column: pd.Series) -> "Text":
        each = column.map(CountVectorizer().build_analyzer()).map(set).explode().dropna()
        counts = each.value_counts().sort_index()
        words = tuple(counts[counts > 1].nlargest(_MOST_WORDS).index)
        if not words:
            return cls(words=(), axes=np.empty((0, 0), np.float32))
        present = cls(words=words)._present(column)
        axes = randomized_svd(present, min(_TOPICS, *present.shape), random_state=0)[2].T
        # All the topics together then vary as much as two numbers do.
        spread = np.sqrt((present @ axes).var(axis=0).sum() / 2)
        return cls(words=words, axes=(axes / max(spread, 0.1)).astype(np.float32))

    def __call__(self, column: pd.Series) -> np.ndarray:
        return self._present(column) @ self.axes if self.words else np.zeros((len(column), 1))

    def is_new(self, column: pd.Series) -> np.ndarray:
        return np.zeros(len(column), bool)

    def _present(self, column: pd.Series) -> sparse.csr_matrix:
        return CountVectorizer(vocabulary=self.words, binary=True, dtype=float).transform(column)


_KINDS: dict[str, type[Number | Category | Text]] = {
    "number": Number,
    "category": Category,
    "text": Text,
}


class Encoding(Record):
    columns: dict[str, Number | Category | Text]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> "Encoding":
        known = covariates.described(frame)
        frame = covariates.conformed(frame, known, "")
        return cls(columns={own.name: _KINDS[own.kind].fit(frame[own.name]) for own in known})

    @property
    def needed(self) -> Sequence[Covariate]:
        return [Covariate(name=name, kind=own.kind) for name, own in self.columns.items()]

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give numbers, each column of which is named for the covariate that it comes from."""
        parts = [own(frame[name]) for name, own in self.columns.items()]
        names = np.repeat(list(self.columns), [part.shape[1] for part in parts])
        return pd.DataFrame(np.concatenate(parts, axis=1, dtype=np.float32), columns=names)

    def is_new(self, frame: pd.DataFrame) -> np.ndarray:
        """Find the bags with a category, an empty cell or a number far from any in training."""
        return np.any([own.is_new(frame[name]) for name, own in self.columns.items()], axis=0)

    def arrays(self) -> dict[str, np.ndarray]:
        texts = {n: own for n, own in enumerate(self.columns.values()) if isinstance(own, Text)}
        described = np.frombuffer(self.model_dump_json().encode(), np.uint8)
        return {"json": described} | {f"axes{n}": own.axes for n, own in texts.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Encoding":
        columns = cls.model_validate_json(arrays["json"].tobytes()).columns
        for n, (name, own) in enumerate(columns.items()):
            if isinstance(own, Text):
                columns[name] = own.model_copy(update={"axes": arrays[f"axes{n}"]})
        return cls(columns=columns)


def is_skewed(values: np.ndarray) -> bool:
    """Tell whether values are positive, with a long tail that a logarithm would draw in."""
    if len(values) < 3 or values.min() <= 0 or np.ptp(values) < 1e-6 * values.max():
        return False
    return bool(stats.skew(values) > max(_SKEWED, 1.5 * abs(stats.skew(np.log(values)))))


def facts_of(bags: Bags) -> np.ndarray:
    """Give the encoded covariates, with no columns if there are none."""
    return np.empty((len(bags), 0), np.float32) if bags.encoded is None else bags.encoded.to_numpy()


def beside(values: np.ndarray, facts: np.ndarray, counts: np.ndarray | int = 1) -> np.ndarray:
    """Add each bag's encoded covariates to each of its rows."""
    return np.hstack([values, np.repeat(facts, counts, axis=0)]) if facts.shape[1] else values
