import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from support import write_tif, zones_of

from geomir import bag_zones, open_scene
from geomir.errors import InputError, MismatchError

ZONE = zones_of(shapely.box(0, 0, 4, 1))


@pytest.fixture
def four_pixels(tmp_path):
    for year in (2019, 2020):
        write_tif(tmp_path / f"in/{year}-07-01.tif", [[0.0, 1, 2, 3]], 0, 1, 1)
    return tmp_path / "in"


def test_a_pixel_is_kept_when_enough_of_it_is_crop(four_pixels):
    codes = np.array([[1, 24, 1, 1, 1, 24, 5, 5, 5, 5, 5, 1]] * 4, "u1")
    mask = write_tif(four_pixels / "crops.tif", codes, 0, 1, 0.25)
    bags = bag_zones(ZONE, four_pixels, mask=mask, mask_values="1,24")
    assert [sorted(bag.ravel()) for bag in bags] == [[0, 1], [0, 1]]
    assert bags.left_out.as_dict() == {"pixel": {"not crop": 2, "outside the crop mask": 2}}
    assert bag_zones(ZONE, four_pixels, mask=mask, mask_values=[1, 24], mask_share=1)[
        0
    ].tolist() == [[0]]
    with pytest.raises(InputError, match=r"codes such as 5, 24. Choose with --mask-values"):
        bag_zones(ZONE, four_pixels, mask=mask)
    with pytest.raises(MismatchError, match="--mask-values"):
        bag_zones(ZONE, four_pixels, mask=mask, mask_values=99)


def test_each_year_takes_its_own_mask(four_pixels, tmp_path):
    write_tif(tmp_path / "cdl/2019_30m_cdls.tif", np.array([[1, 0, 0, 0]], "u1"), 0, 1, 1)
    write_tif(tmp_path / "cdl/2020_30m_cdls.tif", np.array([[0, 0, 1, 0]], "u1"), 0, 1, 1)
    assert bag_zones(ZONE, four_pixels, mask=tmp_path / "cdl").features.ravel().tolist() == [0, 2]
    write_tif(four_pixels / "2021-07-01.tif", [[0.0, 1, 2, 3]], 0, 1, 1)
    with pytest.raises(InputError, match="no crop mask for 2021, only for 2019, 2020"):
        bag_zones(ZONE, four_pixels, mask=tmp_path / "cdl")


def test_the_real_cdl_has_its_reference_counts(crops):
    path = crops / "formats/cdl/CDL_2021_48.tif"
    with rasterio.open(path) as raster:
        everything = zones_of(shapely.box(*raster.bounds), crs=raster.crs)
    for code, count in {1: 6710, 24: 42_389}.items():
        bags = bag_zones(everything, path, mask=open_scene(path), mask_values=code, pixels="all")
        assert (bags.counts.tolist(), set(bags[0].ravel())) == ([count], {code})


def test_the_real_cdl_over_sinusoidal_pixels_matches_a_count_of_its_cells(crops, tmp_path):
    path, sinusoidal = crops / "formats/cdl/CDL_2021_48.tif", "+proj=sinu +R=6371007.181"
    with rasterio.open(path) as raster:
        cotton = raster.read(1).ravel() == 2
        rows, cols = np.indices(raster.shape).reshape(2, -1) + 0.5
        x, y = pyproj.Transformer.from_crs(3857, sinusoidal).transform(
            *raster.transform * (cols, rows)
        )
    west, north = np.median(x) - 12_500, np.median(y) + 12_500
    edges = [np.arange(101) * 250] * 2
    share = np.histogram2d(north - y, x - west, edges, weights=cotton)[0]
    share = (share / np.histogram2d(north - y, x - west, edges)[0]).ravel()
    modis = write_tif(
        tmp_path / "a.tif", np.arange(10_000.0).reshape(100, 100), west, north, 250, sinusoidal
    )
    zone = zones_of(shapely.box(west, north - 25_000, west + 25_000, north), crs=sinusoidal)
    kept = bag_zones(zone, modis, mask=path, mask_values=2, pixels="all")[0].ravel().astype(int)
    assert set(np.flatnonzero(share > 0.62)) <= set(kept) <= set(np.flatnonzero(share > 0.38))
    assert 2000 < len(kept) < 8000


def test_masks_go_by_their_own_year_and_two_of_one_year_are_refused(four_pixels, tmp_path):
    for n, year in enumerate((2019, 2020)):
        write_tif(tmp_path / f"cdl/CDL_{year}_clip_2024011512345{n}.tif", np.eye(1, 4, n), 0, 1, 1)
        write_tif(tmp_path / f"short/cdl{year % 100}.tif", np.eye(1, 4, n), 0, 1, 1)
    assert bag_zones(ZONE, four_pixels, mask=tmp_path / "cdl").features.ravel().tolist() == [0, 1]
    with pytest.raises(InputError, match="crop masks of one place and year"):
        bag_zones(ZONE, four_pixels, mask=tmp_path / "short")
