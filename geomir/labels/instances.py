"""Bags that exist already: a table with one row an instance, or the arrays of a benchmark."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geomir.bags import Quantity, Tally
from geomir.bags.covariates import conformed, described, is_empty, levels, matchable
from geomir.errors import InputError, MismatchError, UsageError, listing
from geomir.files import PathLike
from geomir.labels.choices import label_values, quantity_of
from geomir.labels.conditions import chosen_rows, fixed_columns, require_present
from geomir.labels.covariates import Asked
from geomir.labels.instance_files import KEYS, open_instances
from geomir.labels.numbers import MISSING, numbers, try_numbers
from geomir.labels.photo_columns import photo_columns, photo_paths
from geomir.labels.points import LAT, LON
from geomir.labels.tables import Table, find_column, simplified

_LABELS = ("label", "baglabel", "class", "target")
_CATEGORIES = ("category", "photocategory", "room", "roomtype")
_NO_FEATURE = re.compile(r"^$|^unnamed|^((instance|pixel|row|col) ?)?(index)?$|(^| )f?id$")


@dataclass(frozen=True)
class Layout:
    """What the user has said about the tables. Whatever is None is worked out."""

    key: str | None = None
    label: str | None = None
    place: str | None = None
    features: Sequence[str] | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    covariates: Asked = field(default_factory=Asked)
    photos: bool | None = None
    """Whether the instances are photos, and not columns of numbers."""


class Instances(NamedTuple):
    name: str
    arrays: dict[str, np.ndarray]
    """With a row for each instance: ``features`` or ``photos``, and maybe ``categories``."""
    quantities: tuple[Quantity, ...]
    owner: np.ndarray
    bags: pd.DataFrame
    """``bag_id``, ``place`` and ``label``, in the order that `owner` counts them."""
    label: Quantity | None
    covariates: pd.DataFrame | None

    @property
    def unlabelled(self) -> np.ndarray:
        """Tell which bags lack a label that they should have."""
        return self.bags["label"].isna().to_numpy() & bool(self.label)

    def rows(self, which: np.ndarray) -> "Instances":
        arrays = {name: own[which] for name, own in self.arrays.items()}
        return self._replace(arrays=arrays, owner=self.owner[which])


class _Holder(NamedTuple):
    """A table, with the bag that each of its rows is of."""

    table: Table
    owner: np.ndarray
    key: str


def read_instances(
    given: PathLike | pd.DataFrame,
    labels: PathLike | pd.DataFrame | None,
    layout: Layout,
    left_out: Tally,
) -> Instances:
    rows, facts = _joined(given, labels, layout, left_out)
    table, asked = rows.table, layout.covariates
    ids = table.texts(rows.key).groupby(rows.owner).first()
    bags = pd.DataFrame({"bag_id": ids, "place": ids, "label": np.nan})

    def holder_of(name: str) -> _Holder:
        return facts if facts.table.has(name) else rows

    asked.require_in([table] if facts is rows else [facts.table, table])
    others = [] if facts is rows else [facts.key, *asked.held_by(facts.table).columns(facts.table)]
    if label := _label_column(facts.table, layout.label, others):
        bags["label"] = _one_a_bag(facts, label, label_values(facts.table, label))
    place = None
    if layout.place:
        holder = holder_of(layout.place)
        place = holder.table.column(layout.place, "--place")
        places = _one_a_bag(holder, place, holder.table.texts(place).replace("", None))
        bags["place"] = places.reindex(bags.index).fillna(ids)
    category, found = _category_column(table, rows.owner, layout), {}
    for name in asked.names:
        holder = holder_of(name)
        if (column := holder.table.column(name, "--covariates")) != category or holder is not rows:
            read = asked.only([name]).read(holder.table, label)
            found[name] = _covariate(holder, column, read, len(bags))

    filters = fixed_columns(table, layout.where)
    used = {rows.key, label, place, category, *filters, *asked.held_by(table).columns(table)}
    folder = Path() if isinstance(given, pd.DataFrame) else Path(table.name).parent
    arrays, columns = _contents(table, used, label, folder, layout, left_out)
    if category:
        kinds = levels(table.texts(category))
        arrays["categories"] = kinds.mask(kinds.isin(MISSING), "").to_numpy(object)
    return Instances(
        table.name,
        arrays,
        tuple(Quantity(name=column) for column in columns),
        rows.owner,
        bags,
        quantity_of(label) if label else None,
        pd.DataFrame(found) if found else None,
    )


def _joined(
    given: PathLike | pd.DataFrame,
    labels: PathLike | pd.DataFrame | None,
    layout: Layout,
    left_out: Tally,
) -> tuple[_Holder, _Holder]:
    """Give the table of instances, and the one with the labels, which may be the same."""
    own_key, _, their_key = (layout.key or "").partition("=")
    table = open_instances(given, own_key, "The table of instances")
    key, sheet, where = _key(table, own_key), None, dict(layout.where)
    if labels is not None:
        sheet = open_instances(labels, their_key or key, "The table of labels")
        their_key = _key(sheet, their_key or key)
        if theirs := {c: where.pop(c) for c in layout.where if sheet.has(c) and not table.has(c)}:
            require_present([sheet], theirs)
            sheet = chosen_rows(sheet, theirs, left_out, "label")
            chosen = matchable(table.texts(key)).isin(matchable(sheet.texts(their_key)))
            left_out.add("instance", "not chosen by --where", (~chosen).sum())
            table = table.rows(chosen)
    require_present([table], where)
    table = chosen_rows(table, where, left_out, "instance")
    left_out.add("instance", "with no key", (table.texts(key) == "").sum())
    table = table.rows(table.texts(key) != "")
    owner, keys = pd.factorize(matchable(table.texts(key)))
    if not len(keys):
        raise InputError("\n".join([f"{table.name} holds no instance.", *left_out.lines()]))
    instances = _Holder(table, owner, key)
    if sheet is None:
        return instances, instances
    named = sheet.texts(their_key)
    if not (known := (bag := keys.get_indexer(matchable(named))) >= 0).any():
        raise MismatchError(
            f"No row of {sheet.name} belongs to a bag. It has the keys {listing(named, 3)}, and "
            f"{table.name} {listing(table.texts(key).unique(), 3)}. Check --key."
        )
    left_out.add_named("label", "with no instance", named[~known].unique())
    return instances, _Holder(sheet.rows(known), bag[known], their_key)


def _contents(
    table: Table, used: set[Any], label: str | None, folder: Path, layout: Layout, left_out: Tally
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Give the instances as ``features``, with the columns of those, or else as ``photos``."""
    photos, columns = photo_columns(table), []
    if layout.photos and layout.features:
        raise UsageError("--bands chooses columns of numbers, and does not go with photos.")
    if not layout.features:
        # A copy of the label, or the instances' own labels, would give the answer away.
        answers = [own for own in table.frame.columns if own not in used and _is_label(own, label)]
        left_out.add_named("column", "named like a label", answers)
        used = used | set(answers)
    if not layout.photos:
        columns = _feature_columns(table, layout.features, {*used, *photos}, left_out)
    if columns and photos and layout.photos is None and not layout.features:
        raise UsageError(
            f"{table.name} has both photos and columns of numbers ({listing(columns, 3)}). For the "
            "photos, name an --encoder, such as facebook/dinov2-small. Or pass --encoder none."
        )
    if columns:
        left_out.add_named("column", "of photos", photos)
        return {
            "features": np.column_stack([numbers(table, c).astype("f4") for c in columns])
        }, columns
    if layout.photos is False or not (photos or layout.photos):
        lines = [f"{table.name} has no column of numbers to be a feature.", *left_out.lines()]
        raise InputError("\n".join(lines))
    if layout.photos:
        left_out.add_named(
            "column",
            "beside the photos",
            table.frame.columns.difference([*filter(None, used), *photos]),
        )
    return {"photos": photo_paths(table, photos, folder)}, []


def _category_column(table: Table, owner: np.ndarray, layout: Layout) -> str | None:
    """Find what tells kinds of instance apart: one of --categories that varies within a bag."""
    asked = layout.covariates.held_by(table)
    named = asked.only(asked.categories).columns(table)
    varying = [
        own
        for own in named
        if levels(table.texts(own)).replace("", None).groupby(owner).nunique().max() > 1
        or (find_column([own], _CATEGORIES) and photo_columns(table))
    ]
    if len(varying) > 1:
        raise UsageError(f"--categories {listing(varying)} each vary within a bag. Only one may.")
    taken = {
        *asked.columns(table),
        *(table.column(own, "--label") for own in [layout.label] if own and table.has(own)),
    }
    usual = find_column(table.frame.columns.difference(list(taken)), _CATEGORIES)
    # Beside other numbers, a column of numbers is a feature whatever it is called.
    if usual and not photo_columns(table) and not try_numbers(table, usual)[1].any():
        usual = None
    return next(iter(varying), usual)


def _covariate(holder: _Holder, column: str, read: pd.DataFrame, bags: int) -> pd.Series:
    ((name, values),) = read.items()
    own = _one_a_bag(holder, column, values.astype(object).mask(is_empty(values)))
    each = own.reindex(range(bags)).astype(values.dtype).to_frame(name)
    return conformed(each, described(read), holder.table.name)[name]


def _key(table: Table, typed: str) -> str:
    if typed:
        return table.column(typed, "--key")
    if found := find_column(table.frame.columns, KEYS):
        return found
    raise InputError(
        f"{table.name} has no column that says which bag a row is of; it has "
        f"{listing(table.frame.columns)}. Name it with --key."
    )


def _label_column(table: Table, typed: str | None, used: Sequence[str]) -> str | None:
    if typed:
        return None if typed.lower() == "none" else table.column(typed, "--label")
    if found := find_column(table.frame.columns, _LABELS):
        return found
    if used and len(others := table.frame.columns.drop(used)) == 1:
        return str(others[0])
    raise InputError(
        f"{table.name} has no column named label; it has {listing(table.frame.columns)}. "
        "Name it with --label, or pass --label none."
    )


def _is_label(column: str, label: str | None) -> bool:
    name = simplified(column)
    return name == simplified(label or "label") or name.rpartition(" ")[2] in _LABELS


def _one_a_bag(holder: _Holder, column: str, values: pd.Series) -> pd.Series:
    groups = values.groupby(holder.owner)
    if (differing := values.notna() & (values != groups.transform("first"))).any():
        raise holder.table.fault(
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
    return columns
