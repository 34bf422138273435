"""Finding out what models achieve on places and years that they never saw."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from geomir.models.base import BagModel
from geomir.models.detector import Detector
from geomir.outputs.evaluations import FILES, Evaluation
from geomir.progress import track
from geomir.validation import Folds, class_scores, regression_scores
from geomir.validation.detections import found_at, targets_in
from geomir.workflows import verdicts
from geomir.workflows.held_out_scenes import HeldOutScenes, Trained
from geomir.workflows.inputs import as_labelled_bags, new_models, usual_models
from geomir.workflows.verdicts import BASELINE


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
    model: str | BagModel | Sequence[str | BagModel] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    cv: str = "place",
    folds: int = 5,
    repeats: int = 1,
    truth: Any = None,
    halo: str | float | None = None,
    scenes: Any = None,
    seed: int | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Cross-validate some models beside the training mean, holding out whole places by default.

    Bags of several years are also scored with years held out, and random folds are shown beside
    places held out. `model` may be ``"all"``. `out` is a folder for the tables and pictures.

    Models of chips also score the whole of each held-out scene, against the truth and `halo` that
    made the bags or against another `truth`. `scenes` says where they are, if they have moved.
    """
    Folds(cv, folds)
    if repeats < 1 or (seed or 0) < 0:
        raise UsageError("--repeats must be at least 1, and --seed at least 0.")
    folder = None if out is None else Path(out).expanduser()
    if folder:
        refuse_existing([folder / name for name in FILES], overwrite)
    data, left_out = as_labelled_bags(bags), Tally()
    asked = _asked(model, data, settings)
    estimators = _named(
        [own.for_bags(data) for own in new_models(asked, settings or {}, seed, device)]
    )
    if len({own.task for own in estimators.values() if own.name != BASELINE}) > 1:
        raise UsageError("The models are set to different tasks, and cannot be compared.")
    estimators[BASELINE].set_params(task=next(iter(estimators.values())).task)
    if data.kind != "chips" and any(own is not None for own in (truth, halo, scenes)):
        raise UsageError("--truth, --halo and --scenes go with bags of chips.")
    whole = HeldOutScenes(data, scenes, truth, halo, left_out) if data.kind == "chips" else None
    splits = _splits(data, _schemes(data, cv), folds, repeats, seed or 0, left_out)

    parts, trained, fits = [], [], list(product(estimators, splits))
    for name, split in track(fits, "Fitting", len(fits)):
        fitted, test = clone(estimators[name]).fit(data[split.train]), data[split.test]
        parts.append(_predictions(name, fitted, test, split))
        if whole and name != BASELINE and split.cv != "random":
            trained.append(
                Trained(name, split.cv, split.repeat, fitted, test.table["scene"].unique())
            )
    results, classes = pd.concat(parts, ignore_index=True), estimators[BASELINE].classifies
    scores = whole.scores(trained, device) if whole and trained else None
    said = (
        verdicts.of_bags(results, classes) if scores is None else verdicts.of_scenes(scores, data)
    )
    evaluation = Evaluation(
        _metrics(results, scores, classes),
        results[results["cv"] == cv].drop(columns=["cv", "group"]).reset_index(drop=True),
        scores,
        _signatures(estimators, data) if classes else None,
        said,
        data.recipe,
        left_out,
    )
    if folder:
        stale = [folder / name for name in FILES if (folder / name).is_file()]
        with staged(folder, overwrite=overwrite, retire=stale) as scratch:
            evaluation.write(scratch)
    return evaluation


def _asked(model: Any, bags: Bags, settings: Mapping[str, Any] | None) -> list[str | BagModel]:
    asked = as_list(model or usual_models(bags, settings))
    if "all" in asked:
        task = "classification" if bags.has_classes else "regression"
        asked.remove("all")
        asked += [name for name in models.MODELS if task in models.model_class(name).tasks]
    return list(dict.fromkeys([*asked, BASELINE]))


def _named(estimators: Sequence[BagModel]) -> dict[str, BagModel]:
    named: dict[str, BagModel] = {}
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


def _predictions(name: str, fitted: BagModel, test: Bags, split: _Split) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": name,
            "cv": split.cv,
            "group": split.groups,
            "bag_id": test.table["bag_id"],
            "repeat": split.repeat,
            "fold": split.fold,
            "label": test.labels,
            "prediction": fitted.estimate(test),
        }
    )


def _metrics(results: pd.DataFrame, scores: pd.DataFrame | None, classes: bool) -> pd.DataFrame:
    rows: dict[Any, dict[str, Any]] = defaultdict(dict)
    for key, own in () if scores is None else scores.groupby(["model", "cv"], sort=False):
        found = {f"found_at_{level}": number for level, number in found_at(own).items()}
        rows[key] = {"targets": targets_in(own), **found}
    for key, own in results.groupby(["model", "cv"], sort=False):
        repeats = (one[["label", "prediction"]].to_numpy().T for _, one in own.groupby("repeat"))
        score = class_scores if classes else regression_scores
        rows[key] |= pd.DataFrame([score(*columns) for columns in repeats]).mean().to_dict()
    table = pd.DataFrame([{"model": name, "cv": cv, **row} for (name, cv), row in rows.items()])
    best = next(column for column in ("found_at_10", "accuracy", "rmse") if column in table)
    table = table.sort_values(best, ascending=best == "rmse", kind="stable")
    return pd.concat([table[table["cv"] == cv] for cv in results["cv"].unique()], ignore_index=True)


def _signatures(estimators: Mapping[str, BagModel], bags: Bags) -> pd.DataFrame | None:
    """Fit the detectors once more, to all the bags, to show what they learn of each band."""
    tables, bands = [], bags.recipe.features if bags.recipe else ()
    for name, estimator in estimators.items():
        if isinstance(estimator, Detector) or (estimator.name == "auto" and bags.kind == "chips"):
            learned = clone(estimator).fit(bags).signatures().reset_index()
            learned["wavelength_nm"] = pd.Series(
                [band.wavelength_nm for band in bands], dtype=float
            )
            curves = learned.melt(["feature", "wavelength_nm"], var_name="curve")
            tables += [pd.DataFrame({"model": name, **curves})] if len(curves) else []
    return pd.concat(tables, ignore_index=True) if tables else None
