"""Intervals, and the flag for unfamiliar bags."""

from dataclasses import replace

import numpy as np
import pytest
from support import placed

import geomir
from geomir import Bags, load_model
from geomir.models import Auto, Boosted, GaussianProcess, Instance, Pruning
from geomir.validation import Folds


def survey(seed, places=150, years=4, year_effect=0.0):
    """Give bags whose errors are shared by places and years, and grow with the second feature."""
    rng = np.random.default_rng(seed)
    place, year = (own.ravel() for own in np.mgrid[:places, :years])
    signal, roughness = rng.normal(size=len(place)), rng.uniform(0.2, 1, len(place))
    noise = roughness * (rng.normal(size=len(place)) + 0.5 * rng.normal(size=places)[place])
    labels = 10 + 2 * signal + noise + year_effect * rng.normal(size=years)[year]
    pixels = np.column_stack([signal, roughness])[:, None] + rng.normal(0, 0.05, (len(place), 4, 2))
    return placed(Bags.from_arrays(pixels, labels, place), place / 10, 0, 2010 + year)


def coverage(table, bags):
    return np.mean((table["lower"] <= bags.labels) & (bags.labels <= table["upper"]))


@pytest.mark.parametrize(
    "model", [Instance(regressor="linear"), GaussianProcess(), Auto(budget=2)], ids=repr
)
def test_intervals_cover_unseen_places_and_widen_with_the_errors(model):
    new = survey(1, places=1000)
    table = model.set_params(intervals="places").fit(survey(0, places=250)).assess(new)
    assert 0.87 <= coverage(table, new) <= 0.93
    rough, widths = new.features[::4, 1] > 0.6, table["upper"] - table["lower"]
    assert widths[rough].mean() > 1.5 * widths[~rough].mean()
    assert all(0.85 < coverage(table[own], new[own]) < 0.95 for own in (rough, ~rough))
    assert table["unfamiliar"].mean() < 0.1


def test_intervals_cover_unseen_years_of_simulated_decades():
    shares = []
    for bags in (survey(seed, 40, 10, year_effect=1) for seed in range(8)):
        for train, test in Folds("year", 10).split(bags):
            table = Instance(regressor="linear").fit(bags[train]).assess(bags[test])
            shares.append(coverage(table, bags[test]))
    assert 0.87 <= np.mean(shares) <= 0.93


def test_an_unseen_year_has_no_interval_without_years_to_calibrate_on(caplog):
    bags = survey(0, years=3)
    model = Boosted(trees=10).fit(bags[bags.years < 2012])
    table = geomir.predict(model, bags)
    assert list(table["lower"].isna()) == list(bags.years == 2012)
    assert "no intervals for 2012. The model saw only 2010, 2011" in caplog.text


@pytest.mark.parametrize(("bags", "bounded"), [(6, False), (8, False), (9, True)])
def test_trap_31_too_few_bags_give_no_interval(bags, bounded):
    some = survey(0, places=bags, years=1)
    model = GaussianProcess().fit(some)
    assert model.assess(some)["upper"].notna().all() == bounded
    assert model.why_no_interval() == (
        []
        if bounded
        else [f"There are no intervals: they take 9 held-out bags, and training had {bags}."]
    )


def test_water_is_unfamiliar_to_a_model_of_land_and_a_new_day_is_not(study, tmp_path):
    GaussianProcess().fit(study.bags).save(tmp_path / "model")
    model, land = load_model(tmp_path / "model"), study.bags.load()
    water = land.features.copy()
    water[:, :7] = 0.03, 0.015, 0.09, 0.05, 0.01, 0.005, 0.003
    assert model.assess(replace(land, features=water))["unfamiliar"].all()
    assert geomir.predict_map(model, study.folder / "unseen")["unfamiliar"].mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_intervals_cover_when_the_features_say_nothing(seed):
    rng = np.random.default_rng(seed)
    train, new = (Bags.from_arrays(np.ones((n, 4, 2)), rng.normal(size=n)) for n in (400, 2000))
    assert 0.86 <= coverage(GaussianProcess().fit(train).assess(new), new) <= 0.94


def test_gaps_spreads_and_changed_constants_are_unfamiliar():
    rng = np.random.default_rng(0)
    pixels = rng.normal(size=(200, 30, 5)) + rng.normal(size=(200, 1, 5))
    pixels[..., 4] = 2
    model, odd = Boosted(trees=5).fit(pixels, pixels[:, 0, 0]), np.repeat(pixels[:1], 4, axis=0)
    odd[1, :, :2], odd[3, :, 4] = np.nan, 60
    odd[2, :, 0] += 20 * (odd[2, :, 0] - odd[2, :, 0].mean())
    assert list(model.assess(odd)["unfamiliar"]) == [False, True, True, True]


def test_bags_given_to_stop_early_by_are_not_learned_from():
    bags = survey(0, places=30)
    model = Pruning(regressor="linear", location=True).fit(bags[:80], validation=bags[80:])
    assert len(model.arrays_["kriging.coefficients"]) == model.training_["bags"] == 80
