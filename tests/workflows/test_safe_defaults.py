"""Slips that would give a wrong result without a word."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.linear_model import Ridge
from support import assert_same_bags, noise_with_targets, sites_at, write_envi, write_tif, zones_of

import geomir
from geomir.errors import GeomirError, InputError, MismatchError

WHOLE = shapely.box(10, 49.96, 10.04, 50)


@pytest.fixture
def years(tmp_path):
    for year in (2019, 2020):
        write_tif(tmp_path / f"a_{year}-07-01.tif", np.full((4, 4), year, "f4"))
    return tmp_path


@pytest.mark.parametrize("ending", [" (1)", "(2)", " - Copy", " copy"])
def test_a_second_download_is_left_out_unless_it_differs(years, ending):
    clean = geomir.bag_zones(zones_of(WHOLE), years)
    copy = shutil.copy(years / "a_2019-07-01.tif", years / f"a_2019-07-01{ending}.tif")
    bags = geomir.bag_zones(zones_of(WHOLE), years)
    assert_same_bags(bags, clean)
    assert bags.left_out.names["file copying another"] == [copy.name]
    shutil.copy(years / "a_2020-07-01.tif", copy)
    with pytest.raises(InputError, match="named like a copy"):
        geomir.bag_zones(zones_of(WHOLE), years)


def test_scenes_are_copies_by_their_pixels_and_not_their_headers(tmp_path):
    for name, seed in {"a": 0, "a (1)": 0, "a (2)": 1}.items():
        write_envi(tmp_path / name, noise_with_targets(seed=seed))
    assert set(geomir.detect(tmp_path).rasters) == {"a", "a (2)"}


def test_a_file_is_not_corrected_for_a_name_that_is_only_like_a_known_one(tmp_path):
    for name, dtype in (("field_gs_512x512", "u1"), ("MYD04_3K.A2019301.pssg.AOD_550_QA", "i2")):
        path = write_tif(tmp_path / f"{name}.tif", np.full((2, 2), 255, dtype))
        assert geomir.open_scene(path)["band_1"].values.tolist() == [[255, 255]] * 2


def test_a_label_with_no_year_goes_with_several_only_on_request(years):
    zones = zones_of(WHOLE).assign(label=3.5)
    with pytest.raises(MismatchError, match="--time none"):
        geomir.bag_zones(zones, years)
    assert geomir.bag_zones(zones, years, time="none").labels.tolist() == [3.5, 3.5]


def test_a_sliver_does_not_speak_for_its_zone(years):
    zones = zones_of(WHOLE, shapely.box(10.03, 49.96, 10.13, 50)).assign(name=["Ada", "Bay"])
    raster = years / "a_2019-07-01.tif"
    assert geomir.bag_zones(zones, raster).places.tolist() == ["z0"]
    bags = geomir.bag_zones(zones.assign(label=[2, 3]), raster, min_coverage=0)
    assert bags.table["coverage"].tolist() == [1, 0.1]
    mapped = geomir.predict_map(geomir.train(bags, "mean"), raster, zones=zones)
    assert mapped[["place", "name"]].to_numpy().tolist() == [["z0", "Ada"]]


@pytest.mark.parametrize(("layer", "clear", "cloud"), [("SCL", 4, 9), ("QA60", 0, 1024)])
def test_sentinel_2_is_screened_for_cloud(tmp_path, layer, clear, cloud):
    codes = np.where(np.eye(4), cloud, clear)
    write_tif(tmp_path / "a.tif", np.array([codes + 1, codes], "u2"), descriptions=("B4", layer))
    assert geomir.bag_zones(zones_of(WHOLE), tmp_path)[0].tolist() == [[clear + 1]] * 12


def test_a_granule_whose_cloud_mask_is_missing_is_named(study, tmp_path):
    granules = shutil.copytree(study.folder / "granules", tmp_path / "granules")
    (lost := min(granules.glob("MYD35*"))).unlink()
    with pytest.raises(MismatchError, match=rf"cloud.* not those of \S*{lost.name.split('.')[1]}"):
        geomir.bag_sites(sites_at((-93.5, 42)), granules)


@pytest.mark.parametrize("masked", ["07", "08"])
def test_a_stack_needs_a_quality_layer_on_every_date(tmp_path, masked):
    names = "2019_07_01_B4", "2019_08_01_B4", f"2019_{masked}_01_SCL"
    stack = write_tif(tmp_path / "a.tif", np.full((3, 4, 4), 4, "u2"), descriptions=names)
    with pytest.raises(MismatchError, match=r"some dates in .*a\.tif"):
        geomir.bag_zones(zones_of(WHOLE), stack)
    with pytest.raises(MismatchError, match=r"some dates in .*a\.tif"):
        geomir.bag_sites(sites_at((10.02, 49.98)), stack)


def test_a_mask_on_rasters_that_give_no_feature_is_not_recorded(tmp_path):
    for day, names in (("07-01", ("B4", "B8")), ("08-01", ("B8", "SCL"))):
        write_tif(tmp_path / f"a_2019-{day}.tif", np.full((2, 4, 4), 4, "u2"), descriptions=names)
    assert geomir.bag_zones(zones_of(WHOLE), tmp_path, bands="B4").recipe.masks == ()


def test_scenes_for_chips_and_for_detection_need_the_same_masks(tmp_path):
    planes = np.random.default_rng(0).integers(100, 200, (3, 40, 40), "u2")
    planes[2] = 4
    masked = write_tif(tmp_path / "a.tif", planes, descriptions=("B4", "B8", "SCL"))
    bare = write_tif(tmp_path / "b.tif", planes[:2], descriptions=("B4", "B8"))
    truth = pd.DataFrame({"scene": ["a", "b"], "row": 20, "col": 20})
    with pytest.raises(MismatchError, match=r"screened for cloud, but not those of b\."):
        geomir.bag_chips(truth, tmp_path)
    model = geomir.train(geomir.bag_chips(truth[:1], masked), "mi-ace")
    with pytest.raises(MismatchError, match=r"screened for cloud, and .*b\.tif has no"):
        geomir.detect(bare, model)


def test_empty_cells_do_not_make_thousands_into_decimals(years):
    zones = zones_of(*[WHOLE] * 5).assign(label=["1.200", "85", "40", "", "NA"])
    with pytest.raises(InputError, match="decimals or thousands"):
        geomir.bag_zones(zones, years / "a_2019-07-01.tif")


@pytest.mark.parametrize("masked_first", [True, False])
def test_bags_with_a_mask_and_without_do_not_share_a_store(years, tmp_path_factory, masked_first):
    folder = tmp_path_factory.mktemp("store")
    mask = write_tif(folder / "crops.tif", np.eye(4, dtype="u1"))
    first, second = (mask, None) if masked_first else (None, mask)
    bag = partial(geomir.bag_zones, zones_of(WHOLE), out=folder / "a.zarr", append=True)
    before = bag(years / "a_2019-07-01.tif", mask=first).load()
    with pytest.raises(MismatchError, match="screened for crop mask"):
        bag(years / "a_2020-07-01.tif", mask=second)
    assert_same_bags(geomir.open_bags(folder / "a.zarr"), before)


def test_a_quality_layer_of_unknown_codes_is_ignored_only_on_request(tmp_path):
    write_tif(tmp_path / "a.tif", np.ones((2, 4, 4), "u2"), descriptions=("B4", "Fmask"))
    with pytest.raises(InputError, match="codes of the quality layer Fmask"):
        geomir.bag_zones(zones_of(WHOLE), tmp_path)
    assert geomir.bag_zones(zones_of(WHOLE), tmp_path, bands="all")[0].shape == (16, 1)


def test_a_misspelled_scene_does_not_count_as_clear():
    scenes = dict.fromkeys(["line-1", "line-2"], noise_with_targets((5, 5)))
    truth = pd.DataFrame({"scene": ["line-1", "line2"], "row": 5, "col": 5})
    with pytest.raises(MismatchError, match=r"names line2.* nothing in line-2"):
        geomir.bag_chips(truth, scenes)


def test_a_score_on_a_training_scene_is_said_to_flatter(survey, caplog):
    geomir.detect(
        survey.folder / "scenes/line1*", survey.model, truth=survey.folder / "mines.geojson"
    )
    assert "trained on line1, so its score flatters" in caplog.text


def test_a_map_of_the_unknown_says_so(years):
    model = geomir.train(
        geomir.bag_zones(zones_of(WHOLE).assign(label=2), years, time="none"), "mean"
    )
    other = write_tif(years / "b/a_2019-07-01.tif", np.full((4, 4), 20, "f4") * 50)
    for raster, said in ((years / "a_2019-07-01.tif", False), (other, True)):
        notes = geomir.predict_map(model, raster).attrs["notes"]
        assert any("unlike anything in training" in own for own in notes) == said


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bags, model: geomir.predict(bags, model), "Check the order"),
        (lambda bags, model: geomir.evaluate(model, bags), "Check the order"),
        (lambda bags, model: geomir.train(bags, Ridge()), "wrap a regressor"),
        (lambda bags, model: model.predict(bags.to_frame()), "bag_table"),
        (lambda bags, model: geomir.Bags.from_arrays(bags, [1, 2]), "and 2 labels"),
        (
            lambda bags, model: geomir.Bags.from_arrays([bags.table[:1], bags.table.iloc[:, ::-1]]),
            "in the same order",
        ),
    ],
)
def test_a_slip_in_python_is_explained(study, call, message):
    with pytest.raises(GeomirError, match=message):
        call(study.bags, study.model)
