import re
import shlex

import numpy as np
import pandas as pd
import pytest
import shapely
from support import zones_of

from geomir.bags import Quantity, Tally
from geomir.errors import InputError
from geomir.labels.zones import read_zones

ZONES = zones_of(*(shapely.box(n, 0, n + 1, 1) for n in range(3))).drop(columns="key")
ZONES = ZONES.assign(GEOID=["01001", "01003", "46102"], NAME=["A", "B", "A"], ALAND=[1, 2, 3])
NASS = "Program,Year,State ANSI,County ANSI,Data Item,Value\n"


def labels_of(zones):
    rows = zones.labels.fillna({"year": 0})
    return dict(
        zip(zip(zones.names[rows["zone"]], rows["year"], strict=True), rows["value"], strict=True)
    )


@pytest.fixture
def read(tmp_path):
    def call(text, left_out=None, zones=ZONES, **options):
        (tmp_path / "labels.csv").write_text(text, "utf-8")
        return read_zones(zones, tmp_path / "labels.csv", left_out or Tally(), **options)

    return call


@pytest.fixture(scope="module")
def counties(crops):
    return read_zones(crops / "counties/cb_2018_us_county_5m.zip", None, Tally())


def real(counties, path, left_out=None, **options):
    frame = counties.shapes.to_frame("geometry").assign(GEOID=counties.names)
    return read_zones(frame, path, left_out or Tally(), **options)


def test_fips_codes_join_however_they_are_spelled_and_strays_are_listed(read):
    left_out = Tally()
    text = 'fips,year,yield\n1001,2018,1\n1001.0,2019,2\n"01001",2020,3\n46113,2020,4'
    assert labels_of(read(text, left_out)) == {("01001", 2018 + n): n + 1 for n in range(3)}
    assert left_out.names == {"label with no zone": ["46113 2020"]}


def test_nass_values(read):
    rows = ['1,1,X,"1,234"', "1,3,X, (D)", "1,998,X,5", "1,,X,6"]
    left_out = Tally()
    zones = read(NASS + "\n".join(f"SURVEY,2020,{row}" for row in rows), left_out)
    assert labels_of(zones) == {("01001", 2020): 1234}
    assert left_out.as_dict() == {"label": {"pooling several counties": 2, "withheld by NASS": 1}}


def test_a_label_may_be_a_column_of_the_zones_and_never_is_by_accident():
    assert read_zones(ZONES, None, Tally()).labels is None
    assert read_zones(ZONES, None, Tally(), label="aland").labels["value"].tolist() == [1, 2, 3]
    yearly = pd.concat([ZONES.assign(year=2019), ZONES.assign(year=2020, ALAND=9)])
    zones = read_zones(yearly, None, Tally(), label="ALAND")
    assert (len(zones), labels_of(zones)["01003", 2020]) == (3, 9)


def test_keys_of_other_names_and_conditions_on_either_table(read):
    text = "county,crop,t (t/ha)\n1001,rye,1\n1001,oats,2\n1003,oats,3"
    zones = read(text, key="GEOID=county", where={"crop": "oats", "name": "b"})
    assert (labels_of(zones), zones.label) == ({("01003", 0): 3}, Quantity(name="t", unit="t/ha"))


def test_the_parts_of_a_zone_are_joined():
    parts = pd.concat([ZONES[:1], ZONES[:1].set_geometry([shapely.box(5, 0, 6, 1)], crs=4326)])
    assert shapely.area(read_zones(parts, None, Tally()).shapes.to_numpy()).tolist() == [2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("GEOID,crop,t\n1001,rye,1\n1001,oats,2", {}, 'lines 2, 3.*\n(.*\n)*.*--where "crop=rye"'),
        ("GEOID,t\n1001,1\n01001,2", {}, "Keep one of them"),
        ("GEOID,t,acres\n1001,1,2", {}, '--label "t"'),
        ("NAME,t\nA,1", {"key": "NAME"}, "2 different zones whose NAME is A.*GEOID"),
        ("county,t\n1001,1", {}, "--key GEOID=COLUMN"),
        ("GEOID,t\n99,1", {}, "No label belongs to a zone.*99.*01001"),
        ("GEOID,year,t\n1001,2019/20,1", {}, "line 2: year"),
        (NASS + "S,2020,1,1,OATS,1\nS,2020,1,3,RYE,1", {}, "2 data items"),
    ],
)
def test_doubtful_labels_get_a_message(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_points_are_not_zones():
    with pytest.raises(InputError, match=r"Point shapes.*--sites"):
        read_zones(
            ZONES.set_geometry(shapely.centroid(ZONES.geometry.to_numpy()), crs=4326), None, Tally()
        )


@pytest.mark.parametrize(
    ("name", "rows", "pooled"),
    [
        ("county_corn_yield", 16_361, 1404),
        ("iowa_corn_yield", 2332, 14),
        ("winter_wheat", 3658, None),
    ],
)
def test_real_downloads_account_for_every_row(crops, counties, name, rows, pooled):
    left_out = Tally()
    zones = real(counties, crops / f"nass/{name}.csv", left_out)
    counts = left_out.as_dict().get("label", {})
    assert len(zones.labels) + sum(counts.values()) == rows
    assert pooled is None or counts == {"pooling several counties": pooled}
    assert len(counties) == 3233


def test_two_real_downloads_that_disagree_are_refused(crops, counties):
    paths = [crops / f"nass/{name}_corn_yield.csv" for name in ("county", "iowa")]
    us, iowa = (labels_of(real(counties, path)) for path in paths)
    assert (len(us.keys() & iowa.keys()), sum(iowa.get(k, v) != v for k, v in us.items())) == (
        946,
        93,
    )
    with pytest.raises(InputError, match=r"different labels in 20(19|21)"):
        real(counties, paths)


def proposed(counties, path, **where):
    with pytest.raises(InputError) as error:
        real(counties, path, where=where)
    words = shlex.split(re.search(r"--where .*(?=\.$)", str(error.value))[0])
    return str(error.value), dict(word.split("=", 1) for word in words[1::2])


def test_polk_gives_its_reference_values_after_the_proposed_choice(crops, counties):
    path = crops / "nass/polk_county_harvest_corn.csv"
    message, where = proposed(counties, path)
    assert "CORN, GRAIN - ACRES HARVESTED   (78 rows)" in message
    assert labels_of(real(counties, path, where=where))["19153", 2022] == 188.6
    for item, value in {
        "ACRES HARVESTED": 71_000,
        "PRODUCTION, MEASURED IN BU": 13_391_000,
    }.items():
        zones = real(counties, path, where={"Data Item": f"CORN, GRAIN - {item}"})
        assert labels_of(zones)["19153", 2022] == value


def test_kansas_gives_its_reference_values_after_the_proposed_choice(crops, counties):
    path = crops / "nass/kansas_acres_census_survey.csv"
    message, where = proposed(counties, path)
    assert "50 data items" in message
    assert len(real(counties, path, where=where).labels) > 100
    acres = {"Data Item": "CORN, GRAIN - ACRES HARVESTED"}
    _, where = proposed(counties, path, **acres)
    assert len(real(counties, path, where=acres | where).labels) > 100
    for program, value in {"CENSUS": 22_714, "SURVEY": 28_290}.items():
        zones = real(counties, path, where=acres | {"Program": program, "Domain": "TOTAL"})
        assert labels_of(zones)["20001", 2017] == value


@pytest.mark.parametrize("how", ["European", "xlsx", "floats"])
def test_a_real_download_that_a_spreadsheet_has_saved_gives_the_same_labels(
    crops, counties, tmp_path, how
):
    original = crops / "nass/iowa_corn_yield.csv"
    table, path = pd.read_csv(original), tmp_path / ("a.xlsx" if how == "xlsx" else "a.csv")
    if how == "xlsx":
        table.to_excel(path, index=False, startrow=1)
    else:
        style = {"sep": ";", "decimal": ",", "encoding": "utf-16"} if how == "European" else {}
        table.to_csv(path, **style)
    assert labels_of(real(counties, path)) == labels_of(real(counties, original))
    assert np.isnan(table["County ANSI"]).any()  # So its codes were saved like 15.0.


def test_row_numbers_are_never_taken_for_keys(read):
    numbered = ZONES.assign(OBJECTID=[1, 2, 3])
    zones = read("OBJECTID,FIPS,t\n1,46102,7\n2,1001,8", zones=numbered)
    assert labels_of(zones) == {("46102", 0): 7, ("01001", 0): 8}
    for text in ("id,county,t\n1001,x,7", "OBJECTID,county,t\n1,x,7"):
        with pytest.raises(InputError, match="--key GEOID=COLUMN"):
            read(text, zones=numbered)


@pytest.mark.parametrize(
    "text", ["FIPS,Crop_Yr,t\n1001,2014,7", "FIPS,año,t\n1001,2014,7", "FIPS,t_2014\n1001,7"]
)
def test_the_year_is_found_whatever_its_column_is_called(read, text):
    assert labels_of(read(text)) == {("01001", 2014): 7}


def test_a_condition_may_allow_several_values_and_labels_may_be_a_series():
    labels = pd.Series([1, 2, 3], pd.Index(ZONES["GEOID"]), name="t")
    zones = read_zones(ZONES, labels, Tally(), where={"GEOID": [1001, "46102"]})
    assert labels_of(zones) == {("01001", 0): 1, ("46102", 0): 3}
