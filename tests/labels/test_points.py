import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geomir.bags import Quantity, Tally
from geomir.errors import InputError
from geomir.labels import Columns, read_sites

CLEAN = """site,lon,lat,time,pm25
Zürich,8.5417,47.3769,2020-02-13 10:30,12.5
Köln,6.9603,50.9375,2020-03-01 14:00,1234.5
"""


@pytest.fixture
def read(tmp_path):
    def call(text, encoding="utf-8", left_out=None, **columns):
        (tmp_path / "sites.csv").write_bytes(text.encode(encoding))
        return read_sites(tmp_path / "sites.csv", Columns(**columns), left_out or Tally())

    return call


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.table, second.table)
    pd.testing.assert_frame_equal(first.readings, second.readings)


def test_a_clean_table(read):
    sites = read(CLEAN)
    assert sites.label == Quantity(name="pm25")
    assert sites.table[["place", "lon", "lat"]].values.tolist()[0] == ["Köln", 6.9603, 50.9375]
    assert sites.readings["value"].tolist() == [1234.5, 12.5]
    assert sites.readings["start"][1] == pd.Timestamp("2020-02-13 10:30")


RESAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "German thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands in quotes": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "padding": CLEAN.replace(",", " , "),
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "a title": "Stations by lon and lat,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nK", "\n,,,,\n\nK") + ",,,,\n",
    "trailing separators": CLEAN.replace("5\n", "5,,\n"),
    "a row of means": CLEAN + "Mean,7.75,49.1,2020-02-22 00:15,623.5\n",
    "a remark": CLEAN + "# Checked in March\n",
    "two exports joined": CLEAN + CLEAN,
    "other names": CLEAN.replace(
        "site,lon,lat,time", "Station Name,LONGITUDE (°E),Latitude,DateTime"
    ),
    "day first": CLEAN.replace("2020-02-13", "13/02/2020").replace("2020-03-01", "1/3/2020"),
    "month first": CLEAN.replace("2020-02-13", "2/13/20").replace(
        "2020-03-01 14:00", "3/1/20 2:00 PM"
    ),
    "dots": CLEAN.replace("2020-02-13", "13.02.2020").replace("2020-03-01", "01.03.2020"),
    "named months": CLEAN.replace("2020-02-13", "13-Feb-2020").replace(
        "2020-03-01", "1 March 2020"
    ),
    "zones": CLEAN.replace(" 10:30", "T11:30:00+01:00").replace("14:00", "14:00 UTC"),
    "date and clock apart": CLEAN.replace("time", "date,time").replace(" 1", ",1"),
    "an index": "".join(
        f"{n},{line}\n" for n, line in zip(["", 0, 1], CLEAN.splitlines(), strict=True)
    ),
}


@pytest.mark.parametrize("how", RESAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, how):
    assert_same(read(RESAVED[how]), read(CLEAN))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_other_encodings(read, encoding):
    assert_same(read(CLEAN, encoding), read(CLEAN))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".gpkg", ".geojson", "frame", "geoframe"])
def test_other_formats(read, tmp_path, suffix):
    clean = read(CLEAN)
    frame, given = (
        pd.read_csv(tmp_path / "sites.csv", parse_dates=["time"]),
        tmp_path / f"a{suffix}",
    )
    points = geopandas.points_from_xy(frame["lon"], frame["lat"], crs=4326)
    shapes = geopandas.GeoDataFrame(frame.drop(columns=["lon", "lat"]), geometry=points)
    if suffix == ".xlsx":
        frame.to_excel(given, startrow=2, index=False)
    elif suffix == ".parquet":
        frame.to_parquet(given)
    elif suffix.startswith("."):
        shapes.to_file(given)
    else:
        given = frame if suffix == "frame" else shapes.to_crs(32632)
    assert_same(read_sites(given, Columns(), Tally()), clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lon,lat,label\n42,-93,1", 'look swapped: pass --x "lat" --y "lon"'),
        ("x,y,label\n390000,3790000,1", "line 2: .* --labels-crs"),
        ("a,b\n1,2", "no columns of longitude and latitude; it has a, b. .*--x"),
        ("lon,lat,pm,ozone\n1,2,3,4", 'pm, ozone. Choose one with --label "pm"'),
        ("lon,lat,label\n1,2,3\n\n1,3,<5", "line 4: label is '<5', which is not a number"),
        ('lon,lat,label\n1,2,"1,234"', "decimals or thousands"),
        ("lon,lat,label\n1,2,3,5", "line 2, has more cells than the header"),
        ("lon,lat,date,label\n1,2,01/02/2020,3", "line 2: date .* day first or month first"),
        ("lon,lat,date,label\n1,2,2020-02-30,3", "line 2: date .* not a date"),
        ("lon,lat,date,label\n1,2,43831,3", "line 2: date .* not a date"),
        ("lon,lat,time,label\n1,2,10:30,3", "line 2: time .* not a date"),
        ("lon,lat,time,label\n1,2,2020-01-01 10:30 PST,3", "line 2: time .* not a date"),
        ("lon,lat,Local time,label\n1,2,2020-01-01 10:30,3", "a local time"),
        ("lon,lat,sown,cut,label\n1,2,2020-04-01,2020-09-01,3", '--time "sown"'),
        ("lon,lat,gas,label\n1,2,NO2,3\n1,2,O3,4", 'lines 2, 3, .*--where "gas=NO2"'),
        ("lon,lat,label\n", "No usable reading"),
        ("lon,lat,Date Time (PST),label\n1,2,2020-01-01 10:30,3", "a local time"),
        ("lon,lat,time,timezone,label\n1,2,2020-01-01 10:30,Asia/Tokyo,3", "a local time"),
        ("lon,lat,date,time,label\n1,2,2020-01-01,noon,3", "time is 'noon'"),
    ],
)
def test_a_doubtful_table_gets_a_message_with_the_file_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(text)
    assert "sites.csv" in str(error.value)


def test_options_choose_columns_rows_and_a_crs(read):
    text = "plot,e,n,gas,ppb (nmol/mol),temp\nA,500000,0,NO2,3,20\nA,500000,0,O3,4,20"
    sites = read(text, x="E", y="n", crs="EPSG:32611", where={"Gas": "o3"}, label="ppb")
    assert sites.table[["lon", "lat"]].values.tolist() == [[-117, 0]]
    assert sites.readings["value"].tolist() == [4]
    assert sites.label == Quantity(name="ppb", unit="nmol/mol")


def test_points_without_a_crs_name_the_option():
    shapes = geopandas.GeoDataFrame({"label": [1]}, geometry=geopandas.points_from_xy([1], [2]))
    with pytest.raises(InputError, match=r"no CRS.*--labels-crs"):
        read_sites(shapes, Columns(), Tally())


def test_incomplete_rows_are_counted(read):
    rows = [
        "1,2,2020-01-01,5",
        "1,3,2020-01-01,-999",
        "1,4,2020-01-01,N/A",
        ",5,2020-01-01,1",
        "1,6,,1",
    ]
    left_out = Tally()
    assert len(read("lon,lat,date,label\n" + "\n".join(rows), left_out=left_out)) == 1
    expected = {"with no label": 2, "with no position": 1, "with no time": 1}
    assert left_out.as_dict() == {"reading": expected}


def test_utc_columns_are_preferred_to_local_ones(read):
    text = "Latitude,Longitude,Date Local,Time Local,Date GMT,Time GMT,Sample Measurement\n"
    readings = read(text + "34,-118,2020-01-01,20:00,2020-01-02,04:00,7").readings
    assert readings["start"].tolist() == [pd.Timestamp("2020-01-02 04:00")]


@pytest.mark.parametrize(
    ("columns", "cells", "start", "end"),
    [
        ("collected", "3/15/19", "2019-03-15", "2019-03-16"),
        ("sampled", "03-Mar-2019", "2019-03-03", "2019-03-04"),
        ("month", "2019-03", "2019-03-01", "2019-04-01"),
        ("yr,mo,dy", "2019,3,15", "2019-03-15", "2019-03-16"),
        ("year,doy", "2019,74", "2019-03-15", "2019-03-16"),
        ("year,month,day,hour", "2019,3,15,7", "2019-03-15 07:00", "2019-03-15 07:00"),
        ("date,time", "2019-03-15,0300", "2019-03-15 03:00", "2019-03-15 03:00"),
        ("time,timezone", "2019-03-15 03:00,UTC", "2019-03-15 03:00", "2019-03-15 03:00"),
    ],
)
def test_times_are_found_whatever_their_columns_are_called(read, columns, cells, start, end):
    readings = read(f"lon,lat,{columns},pm\n1,2,{cells},3").readings
    assert readings[["start", "end"]].iloc[0].tolist() == [pd.Timestamp(start), pd.Timestamp(end)]


def test_24_00_ends_its_day(read):
    readings = read("lon,lat,date,time,pm\n1,2,2019-03-15,23:00,3\n1,2,2019-03-15,24:00,4").readings
    assert readings["start"][1] == pd.Timestamp("2019-03-16")


def test_a_row_number_does_not_make_one_position_many_places(read):
    sites = read("id,lon,lat,date,pm\n1,5,6,2020-01-01,3\n2,5,6,2020-01-02,4")
    assert (len(sites), len(sites.readings)) == (1, 2)


@given(st.lists(st.floats(-900, 1e9), min_size=1, max_size=8), st.integers(0, 6), st.booleans())
def test_any_number_survives_either_decimal_mark(read, values, digits, comma):
    rows = [f"{n}.5;0.25;{value:,.{digits}f}" for n, value in enumerate(values)]
    text = "\n".join(["lon;lat;label", *rows])
    text = text.translate(str.maketrans(",.", ".,")) if comma else text
    np.testing.assert_allclose(read(text).readings["value"], values, atol=0.51 * 10.0**-digits)
