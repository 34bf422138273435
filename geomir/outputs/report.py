"""``report.html``: an evaluation as one page that needs no network."""

import json
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from geomir import __version__
from geomir.errors import counted
from geomir.models import BASELINES
from geomir.outputs import charts
from geomir.outputs.charts import Chart
from geomir.outputs.evaluations import Evaluation, Insight
from geomir.outputs.photo_sheet import deciding_photos
from geomir.units import number_text

_BASELINES = *BASELINES, "product"
_WORST_PLACES = 10
_MEANINGS = (
    " ape is the median error in percent of the label, ranking the share of pairs put in order,"
    " and coverage the share of labels within the 90% interval."
)
_KINDS = {
    "place": ("On places never seen", "Each fold held out whole places."),
    "blocks": ("On blocks never seen", "Each fold held out blocks of ground, with a buffer."),
    "year": ("In years never seen", "Each fold held out whole years."),
    "random": (
        "In random folds, which can flatter",
        "A place could be in training and in the test.",
    ),
}


def write_report(evaluation: Evaluation, insight: Insight | None, folder: Path) -> None:
    """Write the page into a folder that already holds the evaluation's other files."""
    bags, shown = evaluation.bags, evaluation.shown()
    label = bags.recipe.label if bags.recipe and bags.recipe.label else "label"
    tables = [
        (_KINDS[cv][0], own.drop(columns="cv"), _KINDS[cv][1] + _MEANINGS * ("ape" in own))
        for cv, own in shown.groupby("cv", sort=False)
    ]
    scored = [name for name in shown["model"] if name in set(evaluation.predictions["model"])]
    best = next((name for name in scored if name not in _BASELINES), scored[0])
    facts = bags.table.drop(columns="label").assign(year=bags.years)
    rows = evaluation.predictions.merge(facts, on="bag_id").assign(
        error=lambda own: own["prediction"] - own["label"]
    )
    own = rows[rows["model"] == best]
    sections = {"Comparison": [charts.ranking(evaluation.metrics)]}
    if "rmse" in evaluation.metrics:
        sections["Comparison"] += [
            charts.against_observed(rows[rows["model"] == name], str(label), bags.is_aerosol)
            for name in dict.fromkeys([best, *(name for name in scored if name in _BASELINES[1:])])
        ]
        sections[f"Where {best} errs"] = _errors(own, str(label), bags.has_positions)
        tables.append(_worst_places(own, best))
    elif roc := evaluation.roc():
        sections["Comparison"].append(charts.roc(roc))
    if "photo" in own and own["photo"].notna().all():
        sections["Deciding photos"] = [deciding_photos(own)._replace(wide=True)]
    if insight:
        sections["What was learned"] = _insight(insight)
    sections["Detection"] = [
        Chart.of_file(folder / name, title, caption)
        for name, title, caption in (
            ("scores.png", "Targets found", "In the whole of each held-out scene."),
            ("signatures.png", "Signatures", "A ragged curve means that noise was learned."),
        )
        if (folder / name).exists()
    ]
    template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=f"Evaluation: {label}",
        about=f"{bags.summary()}, at {counted(len(set(bags.places)), 'place')}.",
        verdicts=evaluation.verdicts,
        tables=tables,
        sections=sections,
        left_out=evaluation.left_out.lines(),
        version=__version__,
        seed=evaluation.provenance["seed"],
        provenance=json.dumps(evaluation.provenance, indent=1),
    )
    (folder / "report.html").write_text(page, "utf-8")


def _errors(rows: pd.DataFrame, label: str, placed: bool) -> list[Chart]:
    drawn = [charts.error_map(rows)] if placed else []
    drawn.append(
        charts.errors_by(
            rows, _fifths(rows["label"]), f"Observed {label}", "Error by the size of the label"
        )
    )
    if rows["year"].nunique() > 1:
        drawn.append(charts.errors_by(rows, rows["year"], "Year", "Error by year"))
    if len(bounded := rows.dropna(subset="lower")):
        drawn.append(charts.coverage(bounded, _fifths(bounded["upper"] - bounded["lower"])))
    return drawn


def _fifths(values: pd.Series) -> pd.Series:
    """Replace each value by the median of its fifth of them."""
    return values.groupby(np.ceil(values.rank(pct=True) * 5)).transform("median")


def _worst_places(rows: pd.DataFrame, model: str) -> tuple[str, pd.DataFrame, str]:
    by_place = rows.groupby("place").agg(
        bags=("bag_id", "nunique"),
        rmse=("error", lambda own: np.sqrt(np.mean(own**2))),
        bias=("error", "mean"),
    )
    worst = by_place.nlargest(_WORST_PLACES, "rmse").map(number_text).reset_index()
    return f"The places that {model} does worst at", worst, "Bias is prediction minus label."


def _insight(insight: Insight) -> list[Chart]:
    drawn = [
        charts.importance(insight.importance, insight.model),
        charts.by_amount(insight.by_amount, insight.model),
    ]
    drawn += [charts.losses(insight.losses)] if insight.losses else []
    return drawn + ([] if insight.salience is None else [charts.salience(insight.salience)])
