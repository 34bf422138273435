"""Bags that exist already: a table with one row an instance, or the arrays of a benchmark."""

import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.io
from scipy.io.matlab import MatReadError

from geomir.bags import Quantity, Tally
from geomir.errors import InputError, listing
from geomir.files import PathLike, as_list, find_files
from geomir.labels import table_files
from geomir.labels.choices import label_values, quantity_of
from geomir.labels.keyed import KEYS, matchable
from geomir.labels.numbers import numbers, try_numbers
from geomir.labels.points import LAT, LON
from geomir.labels.tables import Table, find_column, simplified

_KEYS = ("bagid", "bag", "bagname", *KEYS)
_LABELS = ("label", "baglabel", "class", "target")
_NO_FEATURE = re.compile(r"^$|^unnamed|^((instance|pixel|row|col) ?)?(index)?$|(^| )f?id$")


@dataclass(frozen=True)
class Layout:
    """What the user has said about the tables. Whatever is None is worked out."""

    key: str | None = None
    label: str | None = None
    place: str | None = None
    features: Sequence[str] | None = None
    where: Mapping[str, Any] = field(default_factory=dict)


class Instances(NamedTuple):
    name: str
    features: np.ndarray
    quantities: tuple[Quantity, ...]
    owner: np.ndarray
    bags: pd.DataFrame
    """``bag_id``, ``place`` and ``label``, in the order that `owner` counts them."""
    label: Quantity | None


def read_instances(
    given: PathLike | pd.DataFrame,
    labels: PathLike | pd.DataFrame | None,
    layout: Layout,
    left_out: Tally,
) -> Instances:
    own_key, _, their_key = (layout.key or "").partition("=")
    table = _open(given, own_key, "The table of instances").where(
        layout.where, left_out, "instance"
    )
    key = _key(table, own_key)
    left_out.add("instance", "with no key", (table.texts(key) == "").sum())
    table = table.rows(table.texts(key) != "")
    owner, keys = pd.factorize(matchable(table.texts(key)))
    if not len(keys):
        raise InputError("\n".join([f"{table.name} holds no instance.", *left_out.lines()]))
    ids = table.texts(key).groupby(owner).first()
    bags = pd.DataFrame({"bag_id": ids, "place": ids, "label": np.nan})

    facts, rows = table, owner
    if labels is not None:
        facts = _open(labels, their_key or key, "The table of labels")
        theirs = facts.texts(_key(facts, their_key or key))
        rows = keys.get_indexer(matchable(theirs))
        left_out.add_named("label", "with no instance", theirs[rows < 0].unique())
        facts, rows = facts.rows(rows >= 0), rows[rows >= 0]
    label = _label_column(
        facts, layout.label, None if labels is None else _key(facts, their_key or key)
    )
    if label:
        bags["label"] = _one_a_bag(facts, label, label_values(facts, label), rows)
    place = None
    if layout.place:
        known = map(simplified, facts.frame.columns)
        holder, which = (facts, rows) if simplified(layout.place) in known else (table, owner)
        place = holder.column(layout.place, "--place")
        places = _one_a_bag(holder, place, holder.texts(place).replace("", None), which)
        bags["place"] = places.reindex(bags.index).fillna(ids)
    filters = {table.column(typed, "--where") for typed in layout.where}
    if not layout.features:
        # A copy of the label, or the instances' own labels, would give the answer away.
        answers = [
            own for own in table.frame.columns if own not in (key, label) and _is_label(own, label)
        ]
        left_out.add_named("column", "named like a label", answers)
        filters |= set(answers)
    columns = _feature_columns(table, layout.features, {key, label, place, *filters}, left_out)
    features = np.column_stack([numbers(table, column).astype("f4") for column in columns])
    quantities = tuple(Quantity(name=column) for column in columns)
    return Instances(
        table.name, features, quantities, owner, bags, quantity_of(label) if label else None
    )


def _open(given: PathLike | pd.DataFrame, key: str, name: str) -> Table:
    if isinstance(given, pd.DataFrame):
        return table_files.from_frame(given, name)
    path, *others = find_files(as_list(given))
    if others:
        raise InputError(f"{listing(as_list(given))} is {len(others) + 1} files. Name one table.")
    if path.suffix.lower() == ".npz":
        return _of_arrays(path)
    if path.suffix.lower() == ".mat":
        return _of_matrix(_matlab_matrix(path), path)
    usual = [simplified(key).replace(" ", "")] if key else _KEYS
    if (matrix := table_files.read_matrix(path)) is not None:
        return _of_matrix(matrix, path)
    return table_files.read_table(
        path, lambda cells: cells if len(cells) > 1 and find_column(cells, usual) else None
    )


def _of_arrays(path: Path) -> Table:
    """Read ``X(instance, feature)``, each row's ``bag``, and each bag's ``y``."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            features, (bags, owner) = arrays["X"], np.unique(arrays["bag"], return_inverse=True)
            frame = pd.DataFrame(features, columns=[f"x{n}" for n in range(features.shape[1])])
            about = {"bag": bags[owner]}
            if "y" in arrays:
                about["label"] = arrays["y"].reshape(len(bags))[owner]
            return table_files.from_frame(frame.assign(**about), str(path))
    except (OSError, ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is damaged, or does not hold the arrays X (instance, feature), bag (one for "
            "each instance) and y (one for each bag). Save those with numpy.savez."
        ) from None


def _matlab_matrix(path: Path) -> np.ndarray:
    try:
        found = [own for own in scipy.io.loadmat(path).values() if np.ndim(own) == 2]
    except (
        OSError,
        ValueError,
        TypeError,
        IndexError,
        NotImplementedError,
        zlib.error,
        MatReadError,
    ):
        raise InputError(f"{path} is damaged, or of MATLAB 7.3. Save it again with -v7.") from None
    if len(found := [own for own in found if own.dtype.kind in "fiu" and own.shape[1] > 2]) != 1:
        raise InputError(f"{path} does not hold one matrix of bag id, features and label.")
    return found[0]


def _of_matrix(matrix: np.ndarray, path: Path) -> Table:
    """Name the columns of the layout that regression benchmarks come in."""
    names = ["bag", *(f"x{n}" for n in range(matrix.shape[1] - 2)), "label"]
    frame = pd.DataFrame(matrix.astype(float), columns=names)
    return table_files.from_frame(frame.assign(bag=frame["bag"].map("{:.15g}".format)), str(path))


def _key(table: Table, typed: str) -> str:
    if typed:
        return table.column(typed, "--key")
    if found := find_column(table.frame.columns, _KEYS):
        return found
    raise InputError(
        f"{table.name} has no column that says which bag a row is of; it has "
        f"{listing(table.frame.columns)}. Name it with --key."
    )


def _label_column(table: Table, typed: str | None, key: str | None) -> str | None:
    if typed:
        return None if typed.lower() == "none" else table.column(typed, "--label")
    if found := find_column(table.frame.columns, _LABELS):
        return found
    if key and len(others := table.frame.columns.drop(key)) == 1:
        return str(others[0])
    raise InputError(
        f"{table.name} has no column named label; it has {listing(table.frame.columns)}. "
        "Name it with --label, or pass --label none."
    )


def _is_label(column: str, label: str | None) -> bool:
    name = simplified(column)
    return name == simplified(label or "label") or name.rpartition(" ")[2] in _LABELS


def _one_a_bag(table: Table, column: str, values: pd.Series, bags: np.ndarray) -> pd.Series:
    groups = values.groupby(bags)
    if (differing := values.notna() & (values != groups.transform("first"))).any():
        raise table.fault(
            column, differing, "and an earlier row of its bag differs. A bag has one."
        )
    return groups.first()


def _feature_columns(
    table: Table, typed: Sequence[str] | None, used: set[str | None], left_out: Tally
) -> list[str]:
    if typed:
        if taken := used & set(chosen := [table.column(name, "--bands") for name in typed]):
            raise InputError(f"{listing(taken)} is the key, label or place, and so no feature.")
        return list(dict.fromkeys(chosen))
    columns, head = [], table.head(1000)
    for column in (own for own in table.frame.columns if own not in used):
        values, unreadable = try_numbers(head, column)
        if _NO_FEATURE.search(simplified(column)) or find_column([column], (*LON, *LAT)):
            left_out.add_named("column", "naming or placing an instance", [column])
        elif unreadable.sum() > np.isfinite(values).sum():
            left_out.add_named("column", "not of numbers", [column])
        else:
            columns.append(column)
    if not columns:
        lines = [f"{table.name} has no column of numbers to be a feature.", *left_out.lines()]
        raise InputError("\n".join(lines))
    return columns
