from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
import scipy.stats
from sklearn import metrics
from support import haversine_m, placed, sites_at, write_tif

import geomir
from geomir import Bags
from geomir.bags import Recipe
from geomir.errors import InputError
from geomir.models import Attention, Auto, Mean
from geomir.validation import Folds

QUICK = {"width": 16, "epochs": 15, "learning_rate": 0.01, "intervals": "none"}


def site_fingerprints(sites=20, visits=8):
    """Each site has a random label, and features that tell which site it is and nothing more."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(sites), visits)
    pixels = rng.normal(size=(sites, 1, 12))[site] + rng.normal(0, 0.05, (len(site), 5, 12))
    return Bags.from_arrays(pixels, rng.normal(size=sites)[site], site)


def test_labels_that_only_identify_sites_show_no_skill_though_random_folds_flatter():
    settings = QUICK | {"validation_fraction": 0}  # Stopping by unseen sites would hide the leak.
    result = geomir.evaluate(site_fingerprints(), "attention", settings=settings, cv="random")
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


@pytest.mark.parametrize("model", [Attention(width=8, epochs=1), Auto(budget=2)], ids=repr)
def test_nothing_of_a_test_fold_reaches_scaling_stopping_tuning_or_calibration(model):
    """Ruin all but one bag of a fold. That bag's prediction must not move."""
    bags = site_fingerprints()
    before = geomir.evaluate(bags, model, folds=2).predictions.query(
        "model != 'mean' and fold == 0"
    )
    ruined = bags.table["bag_id"].isin(before["bag_id"][1:]).to_numpy()
    features = np.where(np.repeat(ruined, bags.counts)[:, None], 1e3, bags.features)
    table = bags.table.assign(label=np.where(ruined, -1e3, bags.labels))
    after = geomir.evaluate(
        replace(bags, features=features, table=table), model, folds=2
    ).predictions
    columns = ["prediction", "lower", "upper"]
    assert list(after.loc[0, columns]) == pytest.approx(list(before.loc[0, columns]), abs=1e-6)


def test_the_files_agree_with_scikit_learn_and_always_hold_the_mean(study, tmp_path):
    geomir.evaluate(study.bags, "gaussian-process", repeats=2, out=tmp_path)
    scores, rows = (pd.read_csv(tmp_path / name) for name in ("metrics.csv", "predictions.csv"))
    assert list(scores)[:7] == ["model", "cv", "rmse", "mae", "bias", "r2", "coverage"]
    assert list(rows)[:8] == [
        "model",
        "bag_id",
        "repeat",
        "fold",
        "label",
        "prediction",
        "lower",
        "upper",
    ]
    assert set(scores["model"]) == {"gaussian-process", "mean", "location"}
    assert list(scores["cv"]) == ["place"] * 3 + ["random"] * 3
    assert len(rows) == 3 * 2 * len(study.bags) == len(rows.groupby(["model", "bag_id", "repeat"]))
    for score in scores[:3].itertuples():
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
    assert geomir.evaluate(bags, "mean").metrics["cv"].tolist() == ["place", "year", "random"]


def test_one_place_cannot_be_held_out():
    with pytest.raises(InputError, match="of one place"):
        geomir.evaluate(site_fingerprints(1, 9))


@pytest.mark.parametrize("rasters", ["scenes", "l1b"])
def test_the_real_bags_run_through_and_are_said_to_hold_no_skill(cli, aerosol, rasters):
    socal = aerosol / "socal"
    assert cli("bag", "--sites", socal / "aeronet", socal / rasters).code == 0
    printed = cli("evaluate", "bags.zarr", "--set", "budget=2").out
    assert "no model beats the training mean" in printed
    assert "sharing pixels with a test bag" in printed
    assert cli("train", "bags.zarr", "--set", "budget=2", "--out", "model").code == 0
    assert cli("map", "model", socal / rasters, "--composite", "mean").code == 0
    mapped = geomir.open_scene("map.tif")["prediction"]
    assert -0.1 < mapped.sel(x=-118.3, y=34, method="nearest") < 0.4


def test_sites_that_count_as_one_place_are_trained_on_and_split_at_random(tmp_path):
    raster = write_tif(tmp_path / "a.tif", np.random.default_rng(0).random((80, 80)))
    bags = geomir.bag_sites(sites_at(*[(10.4 + n / 10_000, 49.6) for n in range(6)]), raster)
    assert np.isfinite(Attention(**QUICK).fit(bags).predict(bags)).all()
    assert list(geomir.evaluate(bags, "mean", cv="random").metrics["cv"]) == ["random"] * 2


def test_trap_30_holds_for_auto():
    result = geomir.evaluate(site_fingerprints(), "auto", settings={"budget": 2})
    rmse = result.metrics.set_index(["model", "cv"])["rmse"]
    assert 0.95 < rmse["auto", "place"] / rmse["mean", "place"] < 1.1
    assert "no model beats" in result.verdicts[0]


def scattered(label_of):
    rng = np.random.default_rng(0)
    lon, lat, seen = rng.uniform(0, 10, 300), rng.uniform(40, 46, 300), rng.normal(size=300)
    return placed(Bags.from_arrays(seen[:, None, None], label_of(lon, seen)), lon, lat)


@pytest.mark.parametrize(
    ("label_of", "said"),
    [
        (lambda lon, seen: lon + seen / 100, "imagery is not shown to add anything"),
        (lambda lon, seen: seen, "imagery adds something"),
    ],
)
def test_it_says_whether_the_imagery_adds_to_location(label_of, said):
    result = geomir.evaluate(scattered(label_of), "prime")
    assert set(result.metrics["model"]) == {"prime", "mean", "location"}
    assert said in result.verdicts[1]


def test_a_difference_comes_with_the_interval_of_scipys_bootstrap():
    result = geomir.evaluate(scattered(lambda lon, seen: lon + 2 * seen), "prime")
    rows = result.predictions.assign(loss=lambda own: (own["prediction"] - own["label"]) ** 2)
    losses = rows.pivot(index="bag_id", columns="model", values="loss")
    best, worst = result.metrics.iloc[0], result.metrics.iloc[-1]
    expected = scipy.stats.bootstrap(
        (losses[worst["model"]], losses[best["model"]]),
        lambda ours, theirs: np.sqrt(ours.mean()) - np.sqrt(theirs.mean()),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert list(worst[["difference_low", "difference_high"]]) == pytest.approx(expected, abs=0.02)


def test_blocks_keep_a_buffer_between_training_and_test():
    bags = scattered(lambda lon, seen: lon)
    lon, lat = bags.table[["bag_lon", "bag_lat"]].to_numpy().T
    apart = haversine_m(lon[:, None], lat[:, None], lon, lat)
    splits = list(Folds("blocks", block_m=200_000, buffer_m=50_000).split(bags))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(300))
    for train, test in splits:
        assert list(train) == list(np.flatnonzero(apart[test].min(axis=0) >= 50_000))
    by_place, by_block = (
        geomir.evaluate(bags, "mean", cv=cv).metrics["rmse"][0] for cv in ("place", "blocks")
    )
    assert by_block > 1.5 * by_place


def test_the_papers_protocol_stops_early_by_half_of_each_fold_and_scores_the_rest(monkeypatch):
    judged, fit = [], Attention._fit

    def watching(self, bags):
        judged.append(set(bags.table.loc[bags.table["validation"], "bag_id"]))
        assert len(bags) == 32 + 4
        return fit(self, bags)

    monkeypatch.setattr(Attention, "_fit", watching)
    model = Attention(width=4, epochs=1, intervals="none")
    rows = geomir.evaluate(
        site_fingerprints(40, 1), model, protocol="paper", cv="place"
    ).predictions
    scored = rows.query("model == 'attention'").groupby(["repeat", "fold"])["bag_id"].agg(set)
    assert len(scored) == len(judged) == 50
    assert all(len(own) == 4 and not own & other for own, other in zip(scored, judged, strict=True))


def test_nasas_own_retrieval_is_set_beside_the_models(aerosol):
    socal = aerosol / "socal"
    bags = geomir.bag_sites(socal / "aeronet", socal / "scenes")
    with pytest.raises(InputError, match="Give its --scale"):
        geomir.evaluate(bags, "mean", compare=socal / "myd04_3k", scale=1)
    result = geomir.evaluate(bags, "mean", compare=socal / "myd04_3k")
    theirs = result.predictions.query("model == 'product'").set_index("bag_id")["prediction"]
    expected = {}
    for path in socal.glob("myd04_3k/*"):
        with rasterio.open(path) as raster:
            for number in np.flatnonzero(
                bags.table["time"].dt.day_of_year == int(path.name[14:17])
            ):
                own = bags[[number]]
                values = np.ravel(list(raster.sample(zip(own.lon, own.lat, strict=True))))
                if (values != -9999).any():
                    expected[own.table["bag_id"][0]] = values[values != -9999].mean() / 1000
    assert len(expected) > 3
    assert theirs.to_dict() == pytest.approx(expected, abs=1e-6)
    assert f"On the {len(expected)} bags that the product covers" in result.verdicts[-1]


def test_auto_on_real_corn_beats_the_references_and_its_intervals_cover(crops):
    zones, labels = (
        crops / "counties/cb_2018_us_county_5m.zip",
        crops / "nass/county_corn_yield.csv",
    )
    bags = geomir.bag_zones(zones, crops / "ndvi", labels=labels, min_pixels=5)
    tables = []
    for train, test in Folds().split(bags):
        model = Auto(budget=1, location=True).fit(bags[train])
        tables.append(model.assess(bags[test]).assign(label=bags.labels[test]))
    table = pd.concat(tables)
    assert metrics.root_mean_squared_error(table["label"], table["prediction"]) < 16.7
    assert 0.87 <= table["label"].between(table["lower"], table["upper"]).mean() <= 0.93
    assert table["unfamiliar"].mean() < 0.1
