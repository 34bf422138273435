import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import scipy.io
import spectral
from support import contents, noise_with_targets, utm, write_envi, write_tif

import geomir
from geomir.errors import InputError, MismatchError, OutputError, UsageError
from geomir.models import MODELS, model_class
from geomir.validation.detections import found_at

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/detectors.py"))


@pytest.fixture
def airports(hsi):
    return sorted(hsi.glob("scenes/abu-airport-[123].mat"))


def test_rx_finds_the_reference_number_of_real_aircraft(airports, cli, hsi):
    pattern = hsi / "scenes/abu-airport-[123].mat"
    done = cli("detect", *airports, "--truth", pattern, "--out", "found")
    assert "Of 31 targets, found 3 at 0, 5 at 5, 7 at 10, 18 at 30 false alarms" in done.out
    assert "no real mine data" in done.out
    assert "does not mean clear ground" in done.out
    detections = pd.read_csv("found/detections.csv")
    assert list(detections) == ["scene", "rank", "score", "row", "col", "hit"]
    assert list(detections.iloc[0, :5]) == [
        "abu-airport-1",
        1,
        pytest.approx(2465.88, rel=1e-4),
        0,
        57,
    ]
    assert not Path("found/detections.geojson").exists()
    with rasterio.open("found/abu-airport-1.tif") as raster:
        assert raster.crs is None
        expected = spectral.rx(scipy.io.loadmat(airports[0])["data"].astype(float))
        np.testing.assert_allclose(raster.read(1), expected, rtol=1e-3)


def test_the_default_finds_real_aircraft_in_scenes_that_it_never_saw(airports, hsi, cli):
    found = 0
    for held_out in airports:
        others = [path for path in airports if path != held_out]
        cli("bag", "--truth", hsi / "truth-airport.csv", *others, "--overwrite")
        cli("train", "bags.zarr", "--overwrite")
        cli("detect", held_out, "--model", "model.safetensors", "--truth", held_out, "--overwrite")
        found += found_at(pd.read_csv("detections/scores.csv"))[10]
    assert found >= 23
    bags = geomir.bag_chips(hsi / "truth-airport.csv", airports)
    metrics = geomir.evaluate(bags, ["auto", "wdw"], truth=airports).metrics.set_index("model")
    assert metrics.loc["auto", "found_at_10"] == found
    assert list(metrics.loc["wdw"].filter(like="found")) == [9, 22, 25, 28]


@pytest.mark.parametrize("clean", [True, False])
def test_the_default_finds_faint_implants_even_with_one_in_a_negative_bag(hsi, tmp_path, clean):
    points = BENCHMARK["implanted"](hsi, tmp_path / "implants")
    found = BENCHMARK["found"](tmp_path / "implants", points, ["auto", "wdw"], clean)
    assert found["auto"] >= 42
    assert found["wdw"] == found["rx"] == 1


def test_targets_that_a_prescreen_loses_are_missed(airports):
    for top, held in {30: 11, 50: 22}.items():
        survey = geomir.detect(airports, prescreen="rx", top=top, truth=airports)
        last = survey.scores.groupby("scene").last()
        assert last["targets"].sum() == 31
        assert held <= last["found"].sum() < 31
        assert all(np.isfinite(own).sum() <= 49 * top for own in survey.rasters.values())


def test_a_prescreen_leaves_a_models_scores_as_they_were(survey):
    whole, some = (
        geomir.detect(survey.folder / "unseen", survey.model, prescreen=kind, top=5)
        .rasters["line4"]
        .values
        for kind in (None, "local-rx")
    )
    assert 0 < np.isfinite(some).sum() <= 5 * 49
    np.testing.assert_array_equal(some[np.isfinite(some)], whole[np.isfinite(some)])


@pytest.mark.parametrize(
    "name",
    [own for own in MODELS[:-2] if "classification" in model_class(own).tasks],
)
def test_detect_scores_pixels_as_every_saved_model_scores_its_chips(survey, tmp_path, name):
    settings = (
        {"epochs": 1}
        if hasattr(model_class(name), "epochs")
        else {"rounds": 1}
        if name == "mi-rvm"
        else {}
    )
    bags = survey.bags[survey.bags.places == "line1"]
    model = geomir.train(bags, name, settings=settings, out=tmp_path / "model")
    scores = geomir.detect(survey.folder / "scenes/line1.hdr", tmp_path / "model").rasters["line1"]
    row, col = bags.table.loc[0, ["row", "col"]]
    chip = scores.values[row - 3 : row + 4, col - 3 : col + 4].ravel()
    np.testing.assert_allclose(chip, model.pixel_scores(bags[:1]), rtol=2e-3, atol=2e-3)


def test_the_outputs_of_a_georeferenced_scene(survey, tmp_path):
    folder = survey.folder
    result = geomir.detect(
        folder / "unseen", survey.model, truth=folder / "unseen_mines.geojson", top=7, out=tmp_path
    )
    names = {"line4.tif", "line4.png", "detections.csv", "detections.geojson", "scores.csv"}
    names |= {"provenance.json"}
    assert {path.name for path in tmp_path.iterdir()} == names
    features = json.loads((tmp_path / "detections.geojson").read_text())["features"]
    positions = [feature["geometry"]["coordinates"] for feature in features]
    np.testing.assert_allclose(positions, result.detections[["lon", "lat"]], atol=1e-7, rtol=0)
    assert list(result.detections["rank"]) == list(range(1, 8))
    ten = pd.read_csv(tmp_path / "scores.csv").set_index("false_alarms").loc[10]
    assert ten["false_alarms_per_m2"] == pytest.approx(10 / (120 * 140 * 0.15**2))
    with (
        rasterio.open(tmp_path / "line4.tif") as raster,
        rasterio.open(folder / "unseen/line4.img") as scene,
    ):
        assert (raster.crs, raster.transform) == (scene.crs, scene.transform)
        assert (raster.descriptions, raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (
            ("score",),
            "COG",
        )


def test_a_tiled_geotiff_scores_as_its_array(tmp_path):
    cube = noise_with_targets((290, 5), (3, 500), shape=(300, 520, 40))
    plain = write_tif(tmp_path / "plain.tif", np.moveaxis(cube, 2, 0))
    rasterio.shutil.copy(plain, tmp_path / "a.tif", tiled=True)
    np.testing.assert_allclose(
        geomir.detect(tmp_path / "a.tif").rasters["a"], geomir.rx(cube), rtol=1e-4
    )


def test_bands_are_matched_by_wavelength(tmp_path):
    cube, nm = noise_with_targets((10, 12), (30, 41)), np.arange(8) * 10.0 + 500
    truth = pd.DataFrame({"row": [10, 30], "col": [12, 41]})
    model = geomir.train(
        geomir.bag_chips(truth, write_envi(tmp_path / "a", cube, wavelength=nm)), "mi-ace"
    )
    wider = np.dstack([cube[..., :1], cube])[..., ::-1].copy()
    write_envi(tmp_path / "b", wider, wavelength=(np.append(490, nm)[::-1] + 1) / 1000)
    rasters = geomir.detect(tmp_path, model).rasters
    np.testing.assert_allclose(rasters["b"], rasters["a"], atol=1e-5)
    with pytest.raises(MismatchError, match="no data in 500nm"):
        geomir.detect(write_envi(tmp_path / "c", cube * (nm > 500), wavelength=nm), model)
    for other in ({"wavelength": nm + 5}, {}, {"wavelength": nm, "bbl": [0] + [1] * 7}):
        with pytest.raises(
            MismatchError, match=r"bands of .*c\.hdr differ.*8 bands from 500 to 570"
        ):
            geomir.detect(write_envi(tmp_path / "c", cube, **other), model)


def test_no_failure_or_rerun_leaves_a_mix_of_outputs(tmp_path):
    cube, out = noise_with_targets((10, 12)), tmp_path / "out"
    first = write_envi(tmp_path / "a", cube, map_info=utm())
    geomir.detect(first, truth=pd.DataFrame({"row": [10], "col": [12]}), out=out)
    before = contents(out)
    with pytest.raises(OutputError, match="--overwrite"):
        geomir.detect(first, out=out)
    with pytest.raises(InputError, match="under 2 pixels"):
        geomir.detect([first, write_envi(tmp_path / "b", cube * 0)], out=out, overwrite=True)
    assert contents(out) == before
    geomir.detect(write_envi(tmp_path / "a", cube), out=out, overwrite=True)
    assert {path.name for path in out.iterdir()} == {
        "a.tif",
        "a.png",
        "detections.csv",
        "provenance.json",
    }


def test_a_scene_is_never_replaced_by_its_scores(tmp_path):
    write_tif(tmp_path / "a.tif", np.moveaxis(noise_with_targets(), 2, 0))
    with pytest.raises(OutputError, match="is one of the inputs"):
        geomir.detect(tmp_path, out=tmp_path, overwrite=True)


def test_a_model_is_sent_to_its_own_command(survey, study):
    with pytest.raises(MismatchError, match="geomir detect"):
        geomir.predict_map(survey.model, survey.folder / "unseen")
    with pytest.raises(MismatchError, match="model of chips"):
        geomir.detect(survey.folder / "unseen", study.model)
    with pytest.raises(MismatchError, match="plain arrays"):
        survey.model.predict(list(survey.bags))
    with pytest.raises(UsageError, match="repeats its own"):
        geomir.detect(survey.folder / "unseen", survey.model, bin=2)


def test_evaluation_follows_scenes_that_moved_and_notices_ones_that_changed(survey, tmp_path):
    shutil.copytree(survey.folder / "scenes", tmp_path / "a/scenes")
    truth = survey.folder / "mines.geojson"
    geomir.bag_chips(truth, tmp_path / "a/scenes", out=tmp_path / "a/bags.zarr")
    bags = (tmp_path / "a").rename(tmp_path / "b") / "bags.zarr"
    expected = geomir.evaluate(bags, "wdw").metrics
    moved = (tmp_path / "b/scenes").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"no longer at.*--scenes"):
        geomir.evaluate(bags, "wdw")
    pd.testing.assert_frame_equal(geomir.evaluate(bags, "wdw", scenes=moved).metrics, expected)
    shutil.copy(moved / "line2.img", moved / "line1.img")
    with pytest.raises(MismatchError, match="is not the line1"):
        geomir.evaluate(bags, "wdw", scenes=moved)


def test_evaluation_shows_the_quartz_feature_and_says_when_auc_flatters(survey, tmp_path):
    result = geomir.evaluate(survey.bags, ["auto", "mi-rvm"], settings={"rounds": 2}, out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(result.files())
    assert "Accuracy and AUC flatter" in repr(result)
    curve = result.signatures.query("model == 'auto' and curve == 'signature 1'")
    assert 8200 < curve.loc[curve["value"].idxmax(), "wavelength_nm"] < 9400
    assert set(result.signatures.query("model == 'mi-rvm'")["curve"]) == {"weight 1"}
