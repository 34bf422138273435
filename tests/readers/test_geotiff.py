import numpy as np
import pyproj
import pytest
import rasterio
from support import CALTECH, assert_same_bags, haversine_m, sites_at, write_tif

from geomir import bag_sites, open_scene
from geomir.errors import InputError

SITE = sites_at((10.01, 49.99))


def bag_of(path, **options):
    return bag_sites(SITE, path, **{"min_pixels": 1, "pixels": "all"} | options)


def test_declared_and_undeclared_nodata_are_left_out_and_counted(tmp_path):
    bags = bag_of(write_tif(tmp_path / "a.tif", [[1, 3], [-9999, np.nan]], nodata=-9999))
    assert (bags.counts.tolist(), bags[0].mean()) == ([2], 2)
    assert bags.left_out.as_dict()["pixel"] == {"no data": 2}


def test_zero_is_data_unless_it_is_declared(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.array([[0, 0], [2, 2]], "u1"))
    assert bag_of(path)[0].mean() == 1
    assert bag_of(path, nodata=0)[0].mean() == 2


@pytest.mark.parametrize("fill", [np.int16(-9999), np.int16(-32768), np.float32(-3.4e38)])
def test_the_usual_fills_are_missing_where_none_is_declared(tmp_path, fill):
    assert bag_of(write_tif(tmp_path / "a.tif", np.array([[fill, 3]], fill.dtype)))[0].tolist() == [
        [3]
    ]


@pytest.mark.parametrize(
    ("fourth", "bands", "pixels"), [([90, 0, 70], 4, 3), ([255, 0, 255], 3, 2)]
)
def test_a_fourth_band_is_transparency_only_if_it_looks_like_it(tmp_path, fourth, bands, pixels):
    values = np.array([[[1, 2, 3]]] * 3 + [[fourth]], "u1")
    assert bag_of(write_tif(tmp_path / "a.tif", values))[0].shape == (pixels, bands)


def test_files_of_one_band_each_are_layers_of_one_image(tmp_path):
    for satellite, day in (("LC08", "20191101"), ("LC09", "20191109")):
        for layer, values in {"SR_B2": [2, 2], "SR_B4": [4, 4], "QA_PIXEL": [21824, 22280]}.items():
            write_tif(
                tmp_path / f"{satellite}_L2SP_041036_{day}_02_T1_{layer}.TIF",
                np.array([values], "u2"),
            )
    bags = bag_of(tmp_path)
    assert (bags.feature_names, bags.features.tolist()) == (["SR_B2", "SR_B4"], [[2, 4], [2, 4]])
    assert bags.left_out.as_dict()["pixel"] == {"cloud": 2}


@pytest.mark.parametrize("other", [{"step": 0.02}, {"west": 10.003}])
def test_images_of_one_place_and_time_on_different_grids_are_not_pooled(tmp_path, other):
    write_tif(tmp_path / "B02_2020-01-01.tif", np.ones((8, 8)))
    write_tif(tmp_path / "B11_2020-01-01.tif", np.ones((8, 8)), **other)
    with pytest.raises(InputError, match="one place at one time, on different grids"):
        bag_of(tmp_path)


def test_each_band_has_its_own_scale_applied_once(tmp_path):
    about = {"scales": (0.1, 0.01), "offsets": (0, 5), "descriptions": ("red", "nir")}
    bags = bag_of(write_tif(tmp_path / "a.tif", np.full((2, 1, 1), 100, "i2"), **about))
    assert bags.feature_names == ["red", "nir"]
    np.testing.assert_allclose(bags[0], [[10, 6]])


def test_options_replace_a_wrong_scale(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.full((1, 1), 100, "i2"), scales=(7,))
    np.testing.assert_allclose(bag_of(path, scale=0.01, offset=1)[0], [[2]])


def test_unsigned_bands_become_floats_that_do_not_wrap(tmp_path):
    nir, red = bag_of(write_tif(tmp_path / "a.tif", np.array([[[100]], [[200]]], "u2")))[0][0]
    assert (nir - red) / (nir + red) == pytest.approx(-1 / 3)


def test_one_missing_band_stays_missing_in_a_kept_pixel(tmp_path):
    bags = bag_of(write_tif(tmp_path / "a.tif", np.array([[[1]], [[-1]]], "i2"), nodata=-1))
    np.testing.assert_array_equal(bags[0], [[1, np.nan]])


def test_a_south_up_grid_gives_the_same_bags(tmp_path):
    values = np.random.default_rng(0).random((60, 60))
    north_up = write_tif(tmp_path / "north.tif", values)
    flipped = rasterio.Affine(0.01, 0, 10, 0, 0.01, 49.4)
    south_up = write_tif(tmp_path / "south.tif", values[::-1], transform=flipped)
    sites = sites_at((10.3, 49.7), (10.1, 49.5))
    assert_same_bags(bag_sites(sites, north_up), bag_sites(sites, south_up))


def test_longitudes_from_0_to_360(tmp_path):
    centres = np.tile(np.arange(3600) / 10 + 0.05, (20, 1))
    path = write_tif(tmp_path / "a.tif", centres, west=0, north=43, step=0.1)
    bags = bag_sites(sites_at((-93.5, 42), (266.5, 42.01), (0, 42)), path, pixels="all")
    for bag in bags[bags.places != "s2"]:
        assert 266 < bag.min() < bag.max() < 267
    greenwich = bags[bags.places == "s2"][0]
    assert (greenwich < 1).sum() == (greenwich > 359).sum() > 0


@pytest.mark.parametrize("rotation", [0, 30])
def test_sites_in_degrees_find_their_pixels_in_utm(tmp_path, rotation):
    grid = rasterio.Affine(100, 0, 390_000, 0, -100, 3_790_000) * rasterio.Affine.rotation(rotation)
    numbers = np.arange(200 * 200, dtype="i4").reshape(200, 200)
    path = write_tif(tmp_path / "a.tif", numbers, crs="EPSG:32611", transform=grid)
    cols, rows = np.meshgrid(np.arange(200) + 0.5, np.arange(200) + 0.5)
    lon, lat = pyproj.Transformer.from_crs(32611, 4326, always_xy=True).transform(
        *grid * (cols, rows)
    )
    site = lon[90, 120], lat[90, 120]
    bag = bag_sites(sites_at(site), path, radius="2km", pixels="all")[0]
    assert sorted(bag.ravel()) == sorted(numbers[haversine_m(lon, lat, *site) <= 2000])


def test_a_raster_without_a_crs_names_the_option(tmp_path):
    path = write_tif(tmp_path / "bare.tif", [[1.0]], crs=None)
    with pytest.raises(InputError, match=r"bare\.tif has no CRS.*--raster-crs"):
        bag_of(path)
    assert len(bag_of(path, raster_crs="EPSG:4326")) == 1


@pytest.mark.parametrize(("keep", "cause"), [(0, "is empty"), (0.5, "cut off")])
def test_a_bad_download_is_named(tmp_path, keep, cause):
    path = write_tif(tmp_path / "bad.tif", np.ones((99, 99)))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])
    with pytest.raises(InputError, match=rf"bad\.tif.* {cause}"):
        bag_of(path, radius="200km")


@pytest.mark.parametrize(
    ("name", "tags", "time"),
    [
        ("aqua_20191101T205230Z", {}, "2019-11-01T20:52:30"),
        ("scene 2019-11-01", {}, "2019-11-01"),
        ("MOD09A1.061_sur_refl_b01_doy2018182_aid0001", {}, "2018-07-01"),
        ("MYD04_3K.A2019305.mosaic.061.2019338221021", {}, "2019-11-01"),
        ("LC08_L2SP_041036_20191101_20200825_02_T1", {}, "2019-11-01"),
        ("copy_20240101", {"time": "2019-11-01T12:52:30-08:00"}, "2019-11-01T20:52:30"),
        ("ndvi_2019-11-01_1000m", {}, "2019-11-01"),
        ("s_20191101T205230", {"acquisition_date": "2019-11-01"}, "2019-11-01T20:52:30"),
        ("tile_12345678", {}, "NaT"),
    ],
)
def test_the_time_comes_from_tags_or_the_name(tmp_path, name, tags, time):
    scene = open_scene(write_tif(tmp_path / f"{name}.tif", [[1.0]], tags=tags))
    np.testing.assert_equal(scene["time"].values, np.datetime64(time, "ms"))


def test_a_real_scene_has_the_reference_values(aerosol):
    path = aerosol / "socal/scenes/aqua_20191101T205230Z.tif"
    stored = np.array([1225, 4386, 1973, 1933, 3281, np.nan, 2300, 5203, -15607, 2397, 7907])
    with rasterio.open(path) as raster:
        expected = stored * raster.scales
    np.testing.assert_allclose(
        open_scene(path).isel(y=51, x=220).to_dataarray(), expected, rtol=1e-6
    )
    bag = bag_sites(sites_at(CALTECH), path, pixels="all")[0]
    assert (len(bag), np.isfinite(bag).all(axis=1).sum()) == (1520, 615)
