"""Finding out what models achieve on places and years that they never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from geomir import models, units
from geomir.bags import Bags, Reading, Tally
from geomir.errors import UsageError, listing
from geomir.files import PathLike, as_list, output_path, refuse_existing, staged
from geomir.labels import Columns
from geomir.labels.conditions import conditions
from geomir.models.base import BagModel
from geomir.outputs.evaluations import FILES, Evaluation
from geomir.outputs.provenance import provenance, settings_text
from geomir.outputs.report import write_report
from geomir.readers import Rasters
from geomir.validation import Folds
from geomir.workflows import diagnostics, metrics, verdicts
from geomir.workflows.decisions import SCORE, with_ranks
from geomir.workflows.fold_fits import Fit, Held, fit_all
from geomir.workflows.held_out_scenes import HeldOutScenes, Trained
from geomir.workflows.inputs import as_labelled_bags, new_models
from geomir.workflows.products import PRODUCT, product_values
from geomir.workflows.splits import Split, lay_out
from geomir.workflows.verdicts import COVARIATES, LOCATION, MEAN


def evaluate(
    bags: Bags | PathLike,
    model: str | BagModel | Sequence[str | BagModel] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    cv: str | None = None,
    folds: int = 5,
    repeats: int | None = None,
    block: str | float | None = None,
    buffer: str | float | None = None,
    protocol: str | None = None,
    compare: Rasters | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    truth: Any = None,
    halo: str | float | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    labels_crs: str | None = None,
    scenes: Any = None,
    seed: int | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Cross-validate some models beside the training mean, location alone and covariates alone.

    Whole places are held out by default. Bags of several years are also scored with years held
    out, and random folds are shown beside. `model` may be ``"all"``. `compare` is an existing
    product to set beside the models. `out` is a folder for the tables and ``report.html``.

    Models of chips also score the whole of each held-out scene, against the truth and `halo` that
    made the bags or against another `truth`. `scenes` says where they are, if they have moved.
    """
    if protocol not in (None, "paper"):
        raise UsageError(f"--protocol {protocol} is not known. There is only paper.")
    repeats = (10 if protocol else 1) if repeats is None else repeats
    if repeats < 1 or (seed or 0) < 0:
        raise UsageError("--repeats must be at least 1, and --seed at least 0.")
    scheme = _scheme(cv or ("random" if protocol else "place"), folds, seed or 0, block, buffer)
    reading = Reading.from_options(nodata=nodata, scale=scale, offset=offset)
    if compare is None and reading != Reading():
        raise UsageError("--nodata, --scale and --offset are about --compare. Give that too.")
    folder = output_path(out)
    if folder:
        refuse_existing([folder / name for name in FILES], overwrite)
    stored, left_out = as_labelled_bags(bags), Tally()
    estimators = _estimators(model, stored, settings or {}, seed, device)
    source = Held(stored, next(iter(estimators.values())).memory)
    data = source.bags
    if data.kind != "chips" and any(own is not None for own in (truth, halo, scenes)):
        raise UsageError("--truth, --halo and --scenes go with bags of chips.")
    columns = Columns(x=x, y=y, crs=labels_crs, where=conditions(where))
    if truth is None and columns != Columns():
        raise UsageError("--where, --x, --y and --labels-crs are about --truth. Give that too.")
    whole = (
        HeldOutScenes(data, scenes, truth, columns, halo, left_out)
        if data.kind == "chips"
        else None
    )
    product = None if compare is None else product_values(compare, reading, data, left_out)
    splits = lay_out(data, scheme, repeats, bool(protocol), left_out)

    # Random folds beside honest ones, or honest ones beside the paper's, are only for contrast.
    contrasted = next(iter(estimators)), *models.BASELINES
    fits = [
        (name, split)
        for name in estimators
        for split in splits
        if name in contrasted or split.cv == scheme.by or not (split.cv == "random" or protocol)
    ]
    parts, trained = [], []
    first: dict[str, BagModel] = {}

    def scans_scenes(name: str, split: Split) -> bool:
        return whole is not None and name != MEAN and split.cv != "random"

    wanted = [
        Fit(estimators[name], split, split is splits[0] or scans_scenes(name, split))
        for name, split in fits
    ]
    for (name, split), (assessed, fitted) in zip(fits, fit_all(source, wanted), strict=True):
        rows = data.table.iloc[split.test].reset_index(drop=True)
        parts.append(_predictions(name, assessed, rows, split))
        first |= {name: fitted} if fitted and split is splits[0] else {}
        if fitted and scans_scenes(name, split):
            trained.append(Trained(name, split.cv, split.repeat, fitted, rows["scene"].unique()))
    results, classes = pd.concat(parts, ignore_index=True), estimators[MEAN].classifies
    scores = whole.scores(trained, device) if whole and trained else None
    table = metrics.tabulate(results, scores, data, classes)
    said = verdicts.of_chips(scores, data) if whole else verdicts.of_bags(results, estimators)
    if logged := [name for name, own in first.items() if own.training_["label_scale"] == "log"]:
        said.append(f"In the first fold, the label's logarithm was learned by {listing(logged)}.")
    results = results[results["cv"] == scheme.by].reset_index(drop=True)
    if product is not None:
        results = _with_product(results, pd.Series(product, data.table["bag_id"]))
        row = metrics.tabulate(results[results["model"] == PRODUCT], None, data, classes)
        main = table["cv"] == scheme.by
        row = row.filter(regex="^(?!difference)")
        table = pd.concat([table[main], row, table[~main]], ignore_index=True)
        said.append(verdicts.of_product(results))
    evaluation = Evaluation(
        table,
        with_ranks(results, "model", "repeat", "fold").drop(columns=["cv", "group"]),
        scores,
        diagnostics.signatures(estimators, data) if classes else None,
        said,
        data,
        left_out,
        provenance(
            {name: settings_text(own) for name, own in estimators.items()},
            data.recipe,
            scheme.seed,
            folds=asdict(scheme) | {"repeats": repeats, "protocol": protocol},
        ),
    )
    if folder:
        insight = None if whole else diagnostics.look_inside(first, data, splits[0])
        stale = [folder / name for name in FILES if (folder / name).is_file()]
        with staged(folder, overwrite=overwrite, retire=stale) as scratch:
            evaluation.write(scratch)
            write_report(evaluation, insight, scratch)
    return evaluation


def _scheme(cv: str, folds: int, seed: int, block: Any, buffer: Any) -> Folds:
    if cv != "blocks" and (block is not None or buffer is not None):
        raise UsageError("--block and --buffer go with --cv blocks.")
    block_m = None if block is None else units.metres(block, "--block")
    buffer_m = None if buffer is None else units.metres(buffer, "--buffer", zero=True)
    return Folds(cv, folds, seed, block_m, buffer_m)


def _estimators(
    model: Any, bags: Bags, settings: Mapping[str, Any], seed: int | None, device: str | None
) -> dict[str, BagModel]:
    """Name the models that were asked for, and put the baselines after them."""
    asked = as_list(model or [models.DEFAULT, *["wdw"] * (bags.kind == "chips")])
    if "all" in asked:
        task = "classification" if bags.has_classes else "regression"
        every = (name for name in models.MODELS if task in models.model_class(name).tasks)
        asked = [
            *(own for own in asked if own != "all"),
            *(own for own in every if own not in (LOCATION, COVARIATES)),
        ]
    made = [
        own.for_bags(bags) for own in new_models(list(dict.fromkeys(asked)), settings, seed, device)
    ]
    if len(tasks := {own.task for own in made}) > 1:
        raise UsageError("The models are set to different tasks, and cannot be compared.")
    named: dict[str, BagModel] = {}
    for number, own in enumerate(made, start=1):
        if own.name not in models.BASELINES:
            named[f"{own.name}-{number}" if own.name in named else own.name] = own
    baselines: list[Any] = [MEAN, *[LOCATION] * (bags.has_positions and bags.kind != "chips")]
    if bags.covariates is not None:
        baselines.append(models.Covariates(location=any(own.location for own in named.values())))
    shared = {"task": tasks.pop(), "intervals": made[0].intervals}
    return named | {
        own.name: own.for_bags(bags) for own in new_models(baselines, shared, seed, None)
    }


def _predictions(
    name: str, assessed: pd.DataFrame, test: pd.DataFrame, split: Split
) -> pd.DataFrame:
    about = {"model": name, "cv": split.cv, "group": split.groups, "bag_id": test["bag_id"]}
    fold = {"repeat": split.repeat, "fold": split.fold, "label": test["label"]}
    return pd.DataFrame(about | fold | dict(assessed))


def _with_product(results: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    rows = results[results["model"] == MEAN].assign(
        model=PRODUCT, lower=np.nan, upper=np.nan, unfamiliar=False
    )
    rows = rows.drop(columns=SCORE, errors="ignore").assign(prediction=rows["bag_id"].map(values))
    return pd.concat([results, rows.dropna(subset="prediction")], ignore_index=True)
