import gzip
import json
from unicodedata import normalize

import geopandas
import openpyxl
import pandas as pd
import pytest
import shapely
from support import sites_at, zones_of

import geomir
from geomir.bags import Tally
from geomir.errors import InputError
from geomir.labels import Columns, read_sites, table_files
from geomir.labels.zones import read_zones


def read(path):
    return read_sites(path, Columns(), Tally())


@pytest.mark.parametrize(
    ("cell", "value"), [("\N{MINUS SIGN}0.05", -0.05), ("3 700 020.75", 3_700_020.75)]
)
def test_numbers_as_a_typesetter_writes_them(tmp_path, cell, value):
    (tmp_path / "a.csv").write_text(f"lon,lat,label\n1,2,{cell}\n", "utf-8")
    assert read(tmp_path / "a.csv").readings["value"].tolist() == [value]


def test_a_point_among_whole_numbers_could_mark_thousands(tmp_path):
    (tmp_path / "a.csv").write_text("lon;lat;label\n1;2;10\n3;4;1.033\n")
    with pytest.raises(InputError, match=r"line 3: label is '1\.033'"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("others", "code", "is_missing"),
    [
        ([0.1, 0.2, 0.3], -99, True),
        ([0.1, 0.2, 0.3], 9999, True),
        ([-50, 20, 30], -99, False),
        ([1, 2, 3], 99, False),
        ([500, 800, 1200], 999, False),
    ],
)
def test_a_code_of_nines_is_missing_only_among_unlike_labels(others, code, is_missing):
    table = sites_at((1, 1), (2, 2), (3, 3), (4, 4), label=[*others, code])
    assert read(table).readings["value"].tolist() == others + [code] * (not is_missing)


def test_accents_match_however_they_are_composed():
    zones = zones_of(shapely.box(0, 0, 1, 1)).assign(key="Zürich")
    labels = pd.DataFrame({"key": [normalize("NFD", "Zürich")], "label": [7.0]})
    assert read_zones(zones, labels, Tally()).labels["value"].tolist() == [7]


def test_a_feature_that_gdal_would_skip_is_an_error(tmp_path):
    points = geopandas.GeoDataFrame(geometry=shapely.points([[1, 2], [3, 4]]), crs=4326)
    (tmp_path / "a.geojson").write_text(points.to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="Only 1 of the 2 features"):
        read(tmp_path / "a.geojson")


def test_a_table_of_many_columns_is_read_and_one_past_the_limit_refused(tmp_path):
    def write(columns):
        names = ",".join(f"{'reflectance' * 30}_{n}" for n in range(columns))
        (tmp_path / "a.csv").write_text(f"bag,{names},label\n1,{'0.5,' * columns}1\n")

    write(400)
    assert geomir.bag_table(tmp_path / "a.csv").features.shape == (1, 400)
    write(table_files.MOST_COLUMNS)
    with pytest.raises(InputError, match="line 1, is past the limit of 50,000 columns"):
        geomir.bag_table(tmp_path / "a.csv")


def test_the_commas_within_a_quoted_shape_are_no_columns(tmp_path):
    sites_at((1, 2), shape="[1.5,2.5]," * 30_000).to_csv(tmp_path / "a.csv", index=False)
    assert len(read(tmp_path / "a.csv")) == 1


def test_a_table_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "MOST_BYTES", 100_000)
    table = sites_at((1, 1)).loc[[0] * 30_000]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(table.to_csv().encode()))
    table[:2000].to_excel(tmp_path / "a.xlsx")
    table.to_parquet(tmp_path / "a.parquet", index=False)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 100_000
        with pytest.raises(InputError, match="the limit for a table"):
            read(path)


def test_a_stray_cell_in_a_far_corner_is_refused_and_a_format_there_is_not(tmp_path):
    book = openpyxl.Workbook()
    for row in (["lon", "lat", "label"], [1, 2, 3]):
        book.active.append(row)
    book.active["XFD5000"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert len(read(tmp_path / "a.xlsx")) == 1
    book.active["XFD5000"] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="by row 5000 of Sheet, the limit for a sheet"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.geojson", "a.yaml", "a.stac.json", "a.zarr/zarr.json"])
def test_deep_nesting_is_refused(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    start = json.dumps({"type": "FeatureCollection", "features": None}).partition("null")[0]
    path.write_text(start + "[" * 100_000 + "]" * 100_000 + "}")
    with pytest.raises(InputError, match=r"a\."):
        geomir.info(tmp_path / name.partition("/")[0])
