"""Saying in words what an evaluation found."""

import pandas as pd

from geomir.bags import Bags
from geomir.errors import counted
from geomir.validation import compare
from geomir.validation.detections import found_at, targets_in

BASELINE = "mean"

_HEADLINE = 10


def of_bags(results: pd.DataFrame, classes: bool) -> list[str]:
    """Say whether anything beats the training mean, for each kind of fold that is honest."""
    schemes = (own for cv, own in results.groupby("cv", sort=False) if cv != "random")
    measure = "RMSE of the probabilities" if classes else "RMSE"
    return list(dict.fromkeys(_against_the_mean(own, measure) for own in schemes))


def of_scenes(scores: pd.DataFrame, bags: Bags) -> list[str]:
    lines = []
    for cv, own in scores.groupby("cv", sort=False):
        found = {name: found_at(rows)[_HEADLINE] for name, rows in own.groupby("model", sort=False)}
        ranked = sorted(found.items(), key=lambda item: -item[1])
        unseen = "whole unseen scenes" if cv == "place" else "unseen years"
        lines.append(
            f"Of {counted(targets_in(own), 'target')} in {unseen}, "
            f"at {_HEADLINE} false alarms a scene: "
            + ", ".join(f"{name} finds {round(number, 1):g}" for name, number in ranked)
            + "."
        )
    if bags.recipe and bags.recipe.chipping and bags.recipe.chipping.positives == "truth":
        lines.append(
            "Accuracy and AUC flatter: only the negative chips are centred on anomalies. "
            "For a fair ROC, make the bags with --positives peaks."
        )
    return lines


def _against_the_mean(results: pd.DataFrame, measure: str) -> str:
    by_model = dict(iter(results.groupby("model", sort=False)))
    errors = {
        name: (rows["prediction"] - rows["label"]).to_numpy() for name, rows in by_model.items()
    }
    baseline, groups = errors.pop(BASELINE), by_model[BASELINE]["group"].to_numpy()
    unit = results["cv"].iloc[0]
    comparisons = {name: compare(own, baseline, groups) for name, own in errors.items()}
    ranked = sorted(comparisons.items(), key=lambda item: -item[1].reduction)
    if winners := [f"{name} by {c.reduction:.0%}" for name, c in ranked if c.is_clear]:
        whose = "the RMSE of the training mean" if measure == "RMSE" else f"the {measure}"
        return f"On unseen {unit}s, {whose} is cut: {', '.join(winners)}."
    if not ranked:
        return "No model but the training mean was scored."
    verdict, (name, best) = f"On unseen {unit}s, no model beats the training mean", ranked[0]
    if best.reduction < 0.005:
        return f"{verdict}: these bags show no skill."
    return (
        f"{verdict} by more than chance. The RMSE of {name} is {best.reduction:.0%} lower, "
        f"but with {counted(len(set(groups)), unit)}, p = {best.p_value:.2f}."
    )
