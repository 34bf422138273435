"""A table of cells, whose columns are found by name and whose errors give the line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from geomir.bags import Tally
from geomir.errors import InputError, listing
from geomir.files import PathLike

Tables: TypeAlias = PathLike | pd.DataFrame | list[Any] | tuple[Any, ...]
"""Files, folders, globs, DataFrames or GeoDataFrames."""


def simplified(name: object) -> str:
    """Reduce ``Site_Latitude (Degrees)`` to ``site latitude``."""
    bare = re.sub(r"[(\[].{0,200}?[)\]]", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).lower()))


def find_column(columns: Iterable[str], usual: Sequence[str]) -> str | None:
    """Find the column with the earliest of the `usual` names."""
    known = {simplified(column).replace(" ", ""): column for column in reversed(list(columns))}
    return next((known[name] for name in usual if name in known), None)


def lacking_nothing(lacking: Mapping[str, pd.Series], noun: str, left_out: Tally) -> np.ndarray:
    """Find the rows that have all they need, and count each other by the first thing it lacks."""
    keep = np.ones(len(next(iter(lacking.values()))), bool)
    for what, lacks in lacking.items():
        left_out.add(noun, f"with no {what}", (keep & lacks).sum())
        keep &= ~lacks.to_numpy()
    return keep


@dataclass(frozen=True)
class Table:
    """Cells, indexed by their line in the file, and the name to give in errors."""

    name: str
    frame: pd.DataFrame
    title: str = ""
    """Whatever stands above the header."""
    cut_off: bool = False
    """Whether the text ends in the middle of a row."""

    def column(self, typed: str, option: str) -> str:
        """Find a column that the user named, forgiving letter case."""
        columns = list(self.frame.columns)
        for spelling in (str, str.casefold, simplified):
            found = [column for column in columns if spelling(column) == spelling(typed.strip())]
            if len(found) == 1:
                return found[0]
        raise InputError(
            f"{self.name} has no single column {typed!r} for {option}. "
            f"It has {listing(columns, 30)}."
        )

    def has(self, typed: str) -> bool:
        return bool(typed) and simplified(typed) in map(simplified, self.frame.columns)

    def texts(self, column: str) -> pd.Series:
        return self.frame[column].astype("str").fillna("").str.strip()

    def rows(self, keep: np.ndarray | pd.Series) -> "Table":
        return replace(self, frame=self.frame[np.asarray(keep)])

    def head(self, number: int) -> "Table":
        return replace(self, frame=self.frame.head(number))

    def fault(self, column: str, wrong: np.ndarray | pd.Series, cause: str) -> InputError:
        """Make the error for the first wrong cell in a column."""
        cells = self.texts(column)[np.asarray(wrong)]
        return InputError(
            f"{self.name}, line {cells.index[0]}: {column} is {cells.iloc[0]!r}, {cause}"
        )
