"""Finding out what models achieve on places and years that they never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from geomir import models
from geomir.bags import Bags, Tally
from geomir.errors import InputError, UsageError, counted
from geomir.files import PathLike, as_list, refuse_existing, staged
from geomir.models.base import BagRegressor
from geomir.outputs.tables import write_table
from geomir.progress import track
from geomir.validation import Folds, compare, regression_scores
from geomir.workflows.inputs import as_labelled_bags, new_models

BASELINE = "mean"
FILES = ("metrics.csv", "predictions.csv")


@dataclass(frozen=True, repr=False)
class Evaluation:
    metrics: pd.DataFrame
    """One row for each model and kind of fold, averaged over repeats."""
    predictions: pd.DataFrame
    """Each bag's prediction from the fold that held it out, for the kind of fold asked for."""
    verdicts: list[str]
    """In words, whether anything beats the training mean."""
    left_out: Tally

    def __repr__(self) -> str:
        table = self.metrics.to_string(index=False, float_format="{:.4g}".format)
        return "\n".join([table, *self.verdicts, *self.left_out.lines()])


class _Split(NamedTuple):
    cv: str
    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray
    groups: np.ndarray
    """The place or year of each test bag."""


def evaluate(
    bags: Bags | PathLike,
    model: str | BagRegressor | Sequence[str | BagRegressor] = (models.DEFAULT, "aggregated"),
    *,
    settings: Mapping[str, Any] | None = None,
    cv: str = "place",
    folds: int = 5,
    repeats: int = 1,
    seed: int | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Cross-validate some models beside the training mean, holding out whole places by default.

    Bags of several years are also scored with years held out, and random folds are shown beside
    places held out. `out` is a folder for ``metrics.csv`` and ``predictions.csv``.
    """
    Folds(cv, folds)
    if repeats < 1 or (seed or 0) < 0:
        raise UsageError("--repeats must be at least 1, and --seed at least 0.")
    asked = dict.fromkeys([*as_list(model), BASELINE])
    estimators = _named(new_models(list(asked), settings or {}, seed, device))
    folder = None if out is None else Path(out).expanduser()
    if folder:
        refuse_existing([folder / name for name in FILES], overwrite)
    data, left_out = as_labelled_bags(bags), Tally()
    splits = _splits(data, _schemes(data, cv), folds, repeats, seed or 0, left_out)

    fits = list(product(estimators, splits))
    parts = [_fit(name, estimators[name], data, s) for name, s in track(fits, "Fitting", len(fits))]
    results = pd.concat(parts, ignore_index=True)
    by_scheme = results.groupby("cv", sort=False)
    evaluation = Evaluation(
        pd.DataFrame([row for _, rows in by_scheme for row in _metrics(rows)]),
        results[results["cv"] == cv].drop(columns=["cv", "group"]).reset_index(drop=True),
        list(dict.fromkeys(_verdict(rows) for scheme, rows in by_scheme if scheme != "random")),
        left_out,
    )
    if folder:
        with staged(folder, overwrite=overwrite) as scratch:
            for name, table in zip(
                FILES, (evaluation.metrics, evaluation.predictions), strict=True
            ):
                write_table(table, scratch / name)
    return evaluation


def _named(estimators: Sequence[BagRegressor]) -> dict[str, BagRegressor]:
    named: dict[str, BagRegressor] = {}
    for number, estimator in enumerate(estimators, start=1):
        if estimator.name not in named:
            named[estimator.name] = estimator
        elif estimator.name != BASELINE:
            named[f"{estimator.name}-{number}"] = estimator
    return named


def _schemes(bags: Bags, cv: str) -> list[str]:
    time = bags.table["time"]
    also = {
        "place": cv == "random" and len(set(Folds("place").groups(bags))) > 1,
        "year": time.notna().all() and time.dt.year.nunique() > 1,
    }
    return list(dict.fromkeys([cv, *(scheme for scheme, wanted in also.items() if wanted)]))


def _splits(
    bags: Bags, schemes: Sequence[str], folds: int, repeats: int, seed: int, left_out: Tally
) -> list[_Split]:
    splits = []
    for cv, repeat in product(schemes, range(repeats)):
        own = list(Folds(cv, folds, seed + repeat).split(bags))
        if min(len(train) for train, _ in own) < 2:
            if cv != schemes[0]:
                left_out.add("split", f"by {cv}, which leaves too little to train on")
                continue
            raise InputError(
                f"Holding out by {cv} leaves under 2 of the {counted(len(bags), 'bag')} to "
                "train on, once those that share pixels with test bags are dropped. Add more "
                "sites, or make the bags with a smaller --radius."
            )
        groups = Folds(cv).groups(bags).astype(str)
        for fold, (train, test) in enumerate(own):
            shared = len(bags) - len(train) - len(test)
            left_out.add("training bag", "sharing pixels with a test bag, over all folds", shared)
            splits.append(_Split(cv, repeat, fold, train, test, groups[test]))
    return splits


def _fit(name: str, estimator: BagRegressor, bags: Bags, split: _Split) -> pd.DataFrame:
    test = bags[split.test]
    return pd.DataFrame(
        {
            "model": name,
            "cv": split.cv,
            "group": split.groups,
            "bag_id": test.table["bag_id"],
            "repeat": split.repeat,
            "fold": split.fold,
            "label": test.labels,
            "prediction": clone(estimator).fit(bags[split.train]).predict(test),
        }
    )


def _metrics(results: pd.DataFrame) -> list[dict[str, Any]]:
    rows = []
    for (model, cv), own in results.groupby(["model", "cv"], sort=False):
        repeats = (rows[["label", "prediction"]].to_numpy().T for _, rows in own.groupby("repeat"))
        scores = pd.DataFrame([regression_scores(*columns) for columns in repeats])
        rows.append({"model": model, "cv": cv, **scores.mean()})
    return sorted(rows, key=lambda row: row["rmse"])


def _verdict(results: pd.DataFrame) -> str:
    by_model = dict(iter(results.groupby("model", sort=False)))
    errors = {
        name: (rows["prediction"] - rows["label"]).to_numpy() for name, rows in by_model.items()
    }
    baseline, groups = errors.pop(BASELINE), by_model[BASELINE]["group"].to_numpy()
    unit = results["cv"].iloc[0]
    comparisons = {name: compare(own, baseline, groups) for name, own in errors.items()}
    ranked = sorted(comparisons.items(), key=lambda item: -item[1].reduction)
    if winners := [f"{name} by {c.reduction:.0%}" for name, c in ranked if c.is_clear]:
        return f"On unseen {unit}s, the RMSE of the training mean is cut: {', '.join(winners)}."
    if not ranked:
        return "No model but the training mean was scored."
    verdict, (name, best) = f"On unseen {unit}s, no model beats the training mean", ranked[0]
    if best.reduction < 0.005:
        return f"{verdict}: these bags show no skill."
    return (
        f"{verdict} by more than chance. The RMSE of {name} is {best.reduction:.0%} lower, "
        f"but with {counted(len(set(groups)), unit)}, p = {best.p_value:.2f}."
    )
