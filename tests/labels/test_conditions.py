import pandas as pd
import pytest
from support import sites_at

from geomir.bags import Tally
from geomir.errors import InputError, UsageError
from geomir.labels import Columns, read_sites

DAYS = ["2019-10-31", "2019-11-01", "2019-11-30", "2019-12-01"]
TABLE = sites_at((1, 1), (2, 2), (3, 3), (4, 4), date=DAYS).rename(columns={"label": "pm"})


def kept(where, *tables):
    return (
        read_sites(list(tables) or TABLE, Columns(where=where), Tally()).readings["value"].tolist()
    )


@pytest.mark.parametrize(
    ("where", "values"),
    [
        ({"site": "S1"}, [2]),
        ({"site!=": ["s1", "s2"]}, [1, 4]),
        ({"pm >": 2}, [3, 4]),
        ({"pm>=": "2", "pm<": 4}, [2, 3]),
        ({"date<=": "2019-11"}, [1, 2, 3]),
        ({"date<": pd.Timestamp("2019-11-01"), "date>=": 2019, "pm!=": 9}, [1]),
        ({"date>": "2019-11-01"}, [3, 4]),
    ],
)
def test_comparisons_choose_rows_and_leave_the_label_a_label(where, values):
    assert kept(where) == values


def test_the_command_line_writes_them_in_one_word(cli, crops):
    yields = pd.read_csv(crops / "nass/county_corn_yield.csv").dropna(subset="County ANSI")
    expected = yields.query("State == 'KANSAS' and Year == 2015 and County != 'ALLEN'")
    line = "bag", "--zones", crops / "counties/kansas_counties.gpkg", crops / "ndvi"
    line += "--labels", crops / "nass/county_corn_yield.csv"
    done = cli(
        *line, "--where", "Year>2014", "--where", "County!=ALLEN", "--where", "State==kansas"
    )
    assert f": {len(expected)} bags" in done.out


def test_a_value_need_be_in_only_one_of_the_tables_but_must_be_in_one():
    assert kept({"site": ["s0", "s3"]}, TABLE[:2], TABLE[2:]) == [1, 4]
    for typed in ("site", "site!="):
        with pytest.raises(InputError, match="has 's9' for site, only s0, s1, s2, s3"):
            kept({typed: ["s0", "s9"]}, TABLE[:2], TABLE[2:])


def test_a_sign_within_the_brackets_of_a_name_is_no_comparison(cli, tmp_path):
    (tmp_path / "a.csv").write_text("bag,sand (<2mm),x1,label\n1,a,5,0\n2,b,6,1\n")
    assert ": 1 bag," in cli("bag", "--table", "a.csv", "--where", "sand (<2mm)=a").out


def test_words_are_not_put_in_order():
    with pytest.raises(UsageError, match="takes a number"):
        kept({"site>": "s1"})
