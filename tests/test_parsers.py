"""The parsers that geomir has of its own give the right value or a clear error, whatever comes.

To search further: ``pytest tests/test_parsers.py --hypothesis-profile fuzz``.
"""

# ruff: noqa: RUF001

import csv
import io
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import geomir
from geomir import GeomirError, units
from geomir.bags import Tally
from geomir.bags.calendar import Season
from geomir.catalog import Catalog, Wanted
from geomir.labels import Columns, read_sites, table_files, times
from geomir.labels.conditions import chosen_rows
from geomir.labels.covariates import Asked
from geomir.labels.numbers import numbers
from geomir.models import rules
from geomir.readers import dates, hdf4
from geomir.workflows import rasters, surveys


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def column(*cells, name="a"):
    return table_files.from_frame(pd.DataFrame({name: cells}, dtype="str"), "t")


CELLS = made_of(
    *"0129.,:-/ T+eZ%'\"²٣é",
    "12",
    "31",
    "00",
    "2019",
    "999",
    "nov",
    "pm",
    "km",
    "px",
    "up",
    "within",
)
ISO = st.datetimes(datetime(1970, 1, 2), datetime(2060, 1, 1)).map(
    lambda t: t.replace(microsecond=0)
)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from(["", *",. '\u202f"]))
def test_numbers_come_back_however_they_are_grouped(cents, group):
    marks = str.maketrans({",": group, ".": "," if group == "." else "."})
    values = np.array(cents) * 10 + 5
    cells = [f"{own / 10**4:,.4f}".translate(marks) for own in values]
    np.testing.assert_allclose(numbers(column(*cells), "a"), values / 10**4, rtol=1e-14)


@given(
    st.lists(ISO, max_size=4),
    st.sampled_from(["%F %T", "%FT%TZ", "%d/%m/%Y %T", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %T"]),
)
def test_times_come_back_however_they_are_spelled(some, spelling):
    every = [*some, datetime(2019, 11, 30, 14, 30)]
    start, _ = times.periods(column(*(format(own, spelling) for own in every)), ["a"])
    assert start.tolist() == every


@given(ISO, st.sampled_from(["%Y%m%dT%H%M%SZ", "%Y-%m-%d_%H-%M-%S", "doy%Y%j%H%M%S"]))
def test_a_time_is_found_in_a_file_name(time, spelling):
    assert dates.parse_time(f"h09v05_{time:{spelling}}_250m.tif").time == np.datetime64(time)


@given(
    st.lists(made_of(*'ab ,;"|\té−µ', most=6).map(lambda own: f"s{own}e"), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "Stations, 2019\n\n"]),
)
def test_cells_come_back_as_the_csv_module_wrote_them(
    tmp_path_factory, names, separator, encoding, title
):
    rows = [("site", "lon", "lat"), *((name, n, n) for n, name in enumerate(names))]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes((title + text.getvalue()).encode(encoding))
    assert read_sites(path, Columns(), Tally()).table["place"].tolist() == names


@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(["date", "year", "zip", "x"]))
@example([".٣"], "x")
@example(["0"], "year")
def test_any_cells_give_a_value_each_or_an_error(cells, name):
    table = column(*cells, name=name)
    for read in (
        lambda: numbers(table, name),
        lambda: times.periods(table, [name])[0],
        lambda: times.periods(table, [name, name])[0],
        lambda: Asked.of(name, None).read(table),
    ):
        with suppress(GeomirError):
            assert len(read()) == len(cells)
    with suppress(GeomirError):
        assert len(chosen_rows(table, {f"{name}>": cells[0]}, Tally(), "row").frame) < len(cells)


@pytest.mark.parametrize(
    "parse",
    [
        lambda text: units.metres(text, "--radius"),
        lambda text: units.seconds(text, "--window"),
        units.Halo.of,
        Season.parse,
        rules.parse,
        rasters.codes,
        lambda text: surveys.ring_of("local-rx", text, 3),
        lambda text: Wanted.of(text, text),
        lambda text: Wanted.of(None, None, text),
        lambda text: dates.parse_time(text) or dates.UNDATED,
    ],
)
@given(CELLS)
@example("3120192019")
def test_any_option_gives_a_value_or_an_error(parse, text):
    with suppress(GeomirError):
        assert parse(text) is not None


def damaged(content):
    """Give a sound file with a few stretches replaced."""
    patch = made_of(*'{}[]=,;:"\n\t -#&*0', "99999999999", "1e999", "nan", "\0", most=3)
    edits = st.tuples(st.integers(0, len(content)), st.integers(0, 6), patch)

    def apply(each):
        text = content
        for start, length, new in each:
            text = text[:start] + new + text[start + length :]
        return text

    return st.lists(edits, min_size=1, max_size=3).map(apply)


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        (
            "a.csv",
            'site,lon,lat,date,time,pm\na,1.5,2,13/11/2019,14:30,7\n"b",3,4,2/11/2019,9:05,1e3\n',
            lambda path: read_sites(path, Columns(), Tally()),
        ),
        (
            "b.csv",
            "bag,red,nir,label\na,0.5,1410.5,0\nb,-0.1,0.4,1\n",
            geomir.bag_table,
        ),
        (
            "a.hdr",
            "ENVI\nsamples = 4\nlines = 3\nbands = 2\ndata type = 2\ninterleave = bil\n"
            "wavelength = {0.5, 0.65}\nbbl = {1, 1}\nreflectance scale factor = 100\n"
            "data ignore value = 0\nmap info = {UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84}\n",
            lambda path: geomir.open_scene(path).load().data_vars,
        ),
        (
            "a.yaml",
            "meta: {roots: [.]}\nown:\n  driver: geotiff\n  uri: a/{year}/*.tif\n  data_adapter:\n"
            "    quality: {band: qa, bits: [0, 1], keep: [0]}\nmisr: {metadata: {nodata: 0}}\n",
            lambda path: geomir.info(path) and Catalog.load(path).entries,
        ),
    ],
    ids=["sites", "instances", "envi", "catalog"],
)
@given(data=st.data())
def test_a_damaged_file_is_read_or_named(tmp_path_factory, name, content, read, data):
    path = tmp_path_factory.getbasetemp() / name
    path.with_name("a.img").write_bytes(np.arange(24, dtype="<i2").tobytes())
    path.write_text(data.draw(damaged(content)))
    try:
        found, said = len(read(path)), ""
    except GeomirError as error:
        found, said = 0, str(error)
    assert found or f"{path.stem}." in said


@given(st.binary(max_size=60))
def test_any_table_of_contents_of_hdf4_is_walked_to_an_end(tmp_path_factory, rest):
    path = tmp_path_factory.getbasetemp() / "a.hdf"
    path.write_bytes(b"\x0e\x03\x13\x01\0" + rest)
    with suppress(GeomirError):
        hdf4.check_whole(path, "a.hdf")
        assert len(rest) >= 5 + 12 * rest[0]
