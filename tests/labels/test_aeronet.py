import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from geomir.bags import Tally
from geomir.errors import InputError
from geomir.labels import Columns, read_sites
from geomir.labels.aeronet import aod_at
from geomir.simulate.photometers import CHANNELS_NM, write_aeronet


def read(path, left_out=None, **columns):
    return read_sites(path, Columns(**columns), Tally() if left_out is None else left_out)


def download(folder, times, depth, level="2.0"):
    depths = np.full((len(times), len(CHANNELS_NM)), depth)
    return write_aeronet(folder, "Here", 10, 50, np.array(times, "M8[s]"), depths, level=level)


@pytest.mark.parametrize(
    ("name", "rows", "time", "aod"),
    [
        ("socal/aeronet/20191001_20191031_CalTech.lev15.gz", 3208, "2019-10-01 14:30:59", 0.088456),
        ("socal/aeronet/20191001*USC_SEAPRISM*", 1584, "2019-10-01 14:41:32", 0.109015),
        ("aeronet/aeronet-AOD15-example.txt", 562, "2000-06-01 16:25:37", 0.011043),
    ],
)
def test_real_downloads_have_the_reference_values(aerosol, name, rows, time, aod):
    readings = read(aerosol / name).readings
    assert (len(readings), readings["start"][0]) == (rows, pd.Timestamp(time))
    assert readings["value"][0] == pytest.approx(aod, abs=1e-6)


def test_a_real_folder_gives_every_row_of_every_site(aerosol):
    sites = read(aerosol / "socal/aeronet")
    counts = sites.table["place"][sites.readings["site"]].value_counts().to_dict()
    assert counts == {
        "CalTech": 3208 + 1990,
        "Santa_Monica_Colg": 2207 + 1294,
        "TABLE_MOUNTAIN_CA": 1729 + 815,
        "UCSB": 1580 + 746,
        "USC_SEAPRISM": 1584 + 653,
        "Mount_Wilson": 114,
    }


def test_the_site_list_has_longitude_first_and_no_label(aerosol):
    sites = read(aerosol / "aeronet/aeronet_locations_v3.txt")
    assert sites.label is None
    assert sites.table.set_index("place").loc["Tucson", ["lon", "lat"]].tolist() == [
        -110.953003,
        32.233002,
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("version2_Agoufou_first100.lev20", "is an AERONET Version 2 file"),
        ("sda_lev20_daily_2019_multisite.csv", "holds daily or monthly averages"),
    ],
)
def test_other_real_products_are_refused_by_name(aerosol, name, cause):
    with pytest.raises(InputError, match=f"{name} {cause}"):
        read(aerosol / "aeronet" / name)


def test_daily_averages_are_refused(tmp_path):
    path = download(tmp_path, ["2020-02-01 12:00"], 0.1)
    path.write_text(path.read_text().replace("All Points", "Daily Averages"))
    with pytest.raises(InputError, match="cannot be matched to an overpass"):
        read(path)


def test_dates_are_day_first(tmp_path):
    path = download(tmp_path, ["2020-02-01 10:00"], 0.1)
    assert "\n01:02:2020,10:00:00," in path.read_text()
    assert read(path).readings["start"].tolist() == [pd.Timestamp("2020-02-01 10:00")]


def test_two_channels_give_a_line_and_one_gives_no_label(tmp_path):
    depths = pd.DataFrame(np.nan, range(2), CHANNELS_NM)
    depths[440], depths[870], depths[1020] = 0.4, [0.1, np.nan], 0.05
    times = np.array(["2020-02-01 10:00", "2020-02-01 11:00"], "M8[s]")
    left_out = Tally()
    sites = read(write_aeronet(tmp_path, "Here", 10, 50, times, depths.to_numpy()), left_out)
    assert sites.readings["value"].tolist() == [pytest.approx(0.254, abs=5e-4)]
    assert left_out.as_dict() == {"reading": {"with no label": 1}}


def test_the_fit_agrees_with_polyfit():
    depths = np.random.default_rng(0).uniform(-0.1, 1, (50, 5))
    nm = np.array([440, 500, 555, 675, 870])
    for row, ours in zip(depths, aod_at(550, pd.DataFrame(depths, columns=nm)), strict=True):
        good = row > 0
        curve = np.polyfit(np.log(nm[good]), np.log(row[good]), min(2, good.sum() - 1))
        assert ours == pytest.approx(np.exp(np.polyval(curve, np.log(550))))


def test_overlapping_downloads_count_once_and_the_highest_level_wins(tmp_path):
    noons = [f"2020-02-0{day} 12:00" for day in range(1, 6)]
    download(tmp_path, noons[:4], 0.5, level="1.5")
    download(tmp_path, noons[3:], 0.5, level="1.5")
    download(tmp_path, [noons[0], noons[2]], 0.2)  # Level 2.0 screened the second day out.
    left_out = Tally()
    readings = read(tmp_path, left_out).readings
    assert readings["start"].dt.day.tolist() == [1, 3, 4, 5]
    np.testing.assert_allclose(readings["value"], [0.2, 0.2, 0.5, 0.5])
    assert left_out.as_dict()["reading"] == {
        "replaced by a higher level": 3,
        "repeating another": 1,
    }


def test_a_zipped_download_is_read(tmp_path):
    path = download(tmp_path, ["2020-02-01 10:00"], 0.1)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, path.name)
    pd.testing.assert_frame_equal(read(tmp_path / "a.zip").readings, read(path).readings)


def test_a_file_that_ends_in_mid_row_is_refused(tmp_path):
    path = download(tmp_path, ["2020-02-01 10:00", "2020-02-01 11:00"], 0.1)
    path.write_text(path.read_text()[:-60])
    with pytest.raises(InputError, match=f"{path.name} is cut off"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.lev20", b"", "is empty"),
        ("a.lev20", b"<!DOCTYPE html>\n<p>Error</p>", "is a web page"),
        ("a.lev20.gz", gzip.compress(b"lon,lat\n" * 999, mtime=0)[:-20], "is damaged"),
        ("a.lev20", b"AERONET Data Download (Version 3 Direct Sun)\n", "has no columns"),
    ],
)
def test_a_bad_download_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} {cause}"):
        read(tmp_path)
