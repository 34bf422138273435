"""Facts about a whole bag, as a table whose dtypes say what kind each column is.

Numbers, and yes or no, are floats with NaN for an empty cell. Categories have pandas' dtype of
that name, and free text is ``str``. Both have "" for an empty cell.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from geomir.bags.record import Record
from geomir.errors import MismatchError, listing

Kind = Literal["number", "category", "text"]
YES, NO = ("yes", "y", "true", "positive"), ("no", "n", "false", "negative")
NO_NUMBER = ("none", "nd", "na")
"""These stand for a missing number, and yet may be a category: no garage, North Dakota, Namibia."""

_ANSWERS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
_WORDS_OF_TEXT = 3


class Covariate(Record):
    name: str
    kind: Kind

    def __str__(self) -> str:
        return f"{self.name} ({self.kind})"


def kind_of(column: pd.Series) -> Kind:
    if column.dtype.kind in "fiub":
        return "number"
    return "text" if column.dtype == "str" else "category"


def is_free_text(cells: pd.Series) -> bool:
    said = cells[cells.fillna("") != ""]
    return bool(said.str.count(r"\S+").mean() >= _WORDS_OF_TEXT and 2 * said.nunique() > len(said))


def of_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Take a user's table, whose strings are a category unless they read as free text."""
    frame = frame.infer_objects()
    short = [name for name, own in frame.items() if own.dtype == "str" and not is_free_text(own)]
    return joined([frame.astype(dict.fromkeys(short, "category"))])


def described(frame: pd.DataFrame | None) -> tuple[Covariate, ...]:
    columns = () if frame is None else frame.items()
    return tuple(Covariate(name=str(name), kind=kind_of(own)) for name, own in columns)


def matchable(keys: pd.Series) -> pd.Series:
    """Spell keys so that 1001, 1001.0 and "01001" are one, as are two letter cases."""
    text = (
        keys.str.normalize("NFC")
        .str.replace("\N{NO-BREAK SPACE}", " ")
        .str.strip("' ")
        .str.casefold()
    )
    return text.str.replace(r"^0*(\d+?)(?:[.,]0+)?$", r"\1", regex=True)


def levels(column: pd.Series) -> pd.Series:
    """Spell each category one way. Yes is 1 and no is 0, as they are in a column of numbers."""
    return matchable(_texts(column)).replace(_ANSWERS)


def is_empty(column: pd.Series) -> np.ndarray:
    return np.asarray(column.isna() if kind_of(column) == "number" else _texts(column) == "")


def conformed(frame: pd.DataFrame | None, wanted: Sequence[Covariate], holder: str) -> pd.DataFrame:
    """Give just these columns, each of its kind. A few rows may not show what kind a column is."""
    frame = pd.DataFrame() if frame is None else frame
    names = {str(name).casefold(): name for name in frame} | {str(name): name for name in frame}
    found = {own: names.get(own.name, names.get(own.name.casefold())) for own in wanted}
    if lacking := [own.name for own, name in found.items() if name is None]:
        raise MismatchError(
            f"{holder} lack the covariates {listing(lacking)}. "
            f"Make them with --covariates {','.join(own.name for own in wanted)}."
        )
    return pd.DataFrame({own.name: _as(own, frame[name]) for own, name in found.items()})


def joined(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables of the same columns. Where their kinds differ, the freer one holds."""
    frames = list(frames)
    freest = [
        max(alike, key=lambda own: get_args(Kind).index(own.kind))
        for alike in zip(*map(described, frames), strict=True)
    ]
    stacked = pd.concat([conformed(own, freest, "Some bags") for own in frames], ignore_index=True)
    return conformed(stacked, freest, "Some bags")


def _texts(column: pd.Series) -> pd.Series:
    if kind_of(column) == "number":
        column = column.astype(float).map("{:.15g}".format, na_action="ignore")
    return column.astype("str").fillna("")


def _as(wanted: Covariate, column: pd.Series) -> pd.Series:
    if wanted.kind != "number":
        return _texts(column).astype("category" if wanted.kind == "category" else "str")
    if kind_of(column) == "number":
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    words = _texts(column).str.strip().str.casefold().replace(_ANSWERS)
    values = pd.to_numeric(words, errors="coerce").astype(float)
    if (wrong := ~np.isfinite(values) & ~words.isin(["", *NO_NUMBER])).any():
        raise MismatchError(
            f"The covariate {wanted.name} must be a number, and is {column[wrong].iloc[0]!r} here. "
            "Write it like 1200.5, or leave the cell empty."
        )
    return values
