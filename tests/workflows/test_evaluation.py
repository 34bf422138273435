from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import sites_at, write_tif

import geomir
from geomir import Bags
from geomir.bags import Recipe
from geomir.errors import InputError
from geomir.models import Attention, Mean

QUICK = {"width": 16, "epochs": 15, "learning_rate": 0.01}


def site_fingerprints(sites=20, visits=8):
    """Each site has a random label, and features that tell which site it is and nothing more."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(sites), visits)
    pixels = rng.normal(size=(sites, 1, 12))[site] + rng.normal(0, 0.05, (len(site), 5, 12))
    return Bags.from_arrays(pixels, rng.normal(size=sites)[site], site)


def test_labels_that_only_identify_sites_show_no_skill_though_random_folds_flatter():
    result = geomir.evaluate(site_fingerprints(), "attention", settings=QUICK, cv="random")
    rmse = result.metrics.set_index(["model", "cv"])["rmse"]
    assert rmse["attention", "place"] > 0.95 * rmse["mean", "place"]
    assert rmse["attention", "random"] < 0.75 * rmse["mean", "random"]
    assert result.verdicts[0].startswith("On unseen places, no model beats the training mean")


def test_a_plot_with_a_new_gps_fix_each_visit_is_still_one_place():
    bags, rng = site_fingerprints(), np.random.default_rng(0)
    table = bags.table.assign(
        place=bags.table["bag_id"],
        bag_lon=bags.places.astype(int) + rng.normal(0, 3e-5, len(bags)),
        bag_lat=0.0,
    )
    recipe = Recipe(radius_m=500, pixels=5, min_pixels=1, seed=0)
    rows = geomir.evaluate(replace(bags, table=table, recipe=recipe), "mean").predictions
    assert rows.groupby("label")["fold"].nunique().tolist() == [1] * 20


def test_nothing_of_a_test_fold_reaches_scaling_or_early_stopping():
    """Ruin all but one bag of a fold. That bag's prediction must not move."""
    bags, model = site_fingerprints(), Attention(width=8, epochs=3)
    before = geomir.evaluate(bags, model).predictions.query("model == 'attention' and fold == 0")
    ruined = bags.table["bag_id"].isin(before["bag_id"][1:]).to_numpy()
    features = np.where(np.repeat(ruined, bags.counts)[:, None], 1e3, bags.features)
    table = bags.table.assign(label=np.where(ruined, -1e3, bags.labels))
    after = geomir.evaluate(replace(bags, features=features, table=table), model).predictions
    assert after["prediction"][0] == pytest.approx(before["prediction"][0], abs=1e-6)


def test_the_files_agree_with_scikit_learn_and_always_hold_the_mean(study, tmp_path):
    geomir.evaluate(study.bags, "aggregated", settings={"epochs": 2}, repeats=2, out=tmp_path)
    scores, rows = (pd.read_csv(tmp_path / name) for name in ("metrics.csv", "predictions.csv"))
    assert list(scores) == ["model", "cv", "rmse", "mae", "bias", "r2"]
    assert list(rows) == ["model", "bag_id", "repeat", "fold", "label", "prediction"]
    assert set(scores["model"]) == {"aggregated", "mean"}
    assert len(rows) == 2 * 2 * len(study.bags) == len(rows.groupby(["model", "bag_id", "repeat"]))
    for score in scores.itertuples():
        repeats = [own for _, own in rows[rows["model"] == score.model].groupby("repeat")]
        for ours, theirs in {
            score.rmse: metrics.root_mean_squared_error,
            score.mae: metrics.mean_absolute_error,
            score.r2: metrics.r2_score,
        }.items():
            assert ours == pytest.approx(np.mean([theirs(r.label, r.prediction) for r in repeats]))


def test_the_mean_is_the_training_folds_own():
    bags = Bags.from_arrays(np.ones((6, 1, 1)), [1, 1, 2, 2, 6, 6], list("aabbcc"))
    rows = geomir.evaluate(bags, Mean()).predictions.sort_values("bag_id")
    assert rows["prediction"].tolist() == [4, 4, 3.5, 3.5, 1.5, 1.5]


def test_bags_of_several_years_are_also_scored_by_year():
    bags = site_fingerprints(4, 4)
    bags.table["time"] = pd.to_datetime(["2019-06-01", "2020-06-01"] * 8)
    assert geomir.evaluate(bags, "mean").metrics["cv"].tolist() == ["place", "year"]


def test_one_place_cannot_be_held_out():
    with pytest.raises(InputError, match="of one place"):
        geomir.evaluate(site_fingerprints(1, 9))


@pytest.mark.parametrize("rasters", ["scenes", "l1b"])
def test_the_real_bags_run_through_and_are_said_to_hold_no_skill(cli, aerosol, rasters):
    socal = aerosol / "socal"
    assert cli("bag", "--sites", socal / "aeronet", socal / rasters).code == 0
    printed = cli("evaluate", "bags.zarr").out
    assert "no model beats the training mean" in printed
    assert "sharing pixels with a test bag" in printed
    assert cli("train", "bags.zarr", "--out", "model").code == 0
    assert cli("map", "model", socal / rasters, "--composite", "mean").code == 0
    mapped = geomir.open_scene("map.tif")["prediction"]
    assert -0.1 < mapped.sel(x=-118.3, y=34, method="nearest") < 0.4


def test_sites_that_count_as_one_place_are_trained_on_and_split_at_random(tmp_path):
    raster = write_tif(tmp_path / "a.tif", np.random.default_rng(0).random((80, 80)))
    bags = geomir.bag_sites(sites_at(*[(10.4 + n / 10_000, 49.6) for n in range(6)]), raster)
    assert np.isfinite(Attention(**QUICK).fit(bags).predict(bags)).all()
    assert list(geomir.evaluate(bags, "mean", cv="random").metrics["cv"]) == ["random"]
