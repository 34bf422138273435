"""Labels as downloaded or typed, read into sites with their readings."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from geomir.bags import Tally
from geomir.errors import InputError, listing
from geomir.files import as_list, find_files
from geomir.labels import aeronet, table_files, tables
from geomir.labels.conditions import choices_in, chosen_rows, require_present
from geomir.labels.points import Columns, Points, read_points
from geomir.labels.sites import Sites
from geomir.labels.tables import Tables
from geomir.progress import track

__all__ = ["Columns", "Sites", "Tables", "open_table", "read_sites"]


def read_sites(given: Tables, columns: Columns, left_out: Tally) -> Sites:
    """Read AERONET files and tables of points as one set of sites."""
    files: list[Points] = []
    seen = []
    for table in _tables(as_list(given), columns, left_out):
        chosen = chosen_rows(table, columns.where, left_out, "reading")
        seen.append(choices_in(table, columns.where))
        is_aeronet = aeronet.is_aeronet(list(table.frame.columns))
        files.append(
            (aeronet.read_aeronet if is_aeronet else read_points)(chosen, columns, left_out)
        )
    if not files:
        raise InputError(f"No AERONET file or table of points is in {listing(as_list(given))}.")
    require_present(seen, columns.where)
    return Sites.from_points(files, left_out)


def open_table(path: Path, columns: Columns) -> tables.Table:
    """Read a file from its header on, which is AERONET's or has a longitude and a latitude."""
    return table_files.read_table(
        path, lambda row: aeronet.in_header(row, columns) or columns.in_header(row)
    )


def _tables(given: Sequence[Any], columns: Columns, left_out: Tally) -> Iterator[tables.Table]:
    names = [item for item in given if not isinstance(item, pd.DataFrame)]
    if wrong := [item for item in names if not isinstance(item, str | os.PathLike)]:
        raise InputError(f"A {type(wrong[0]).__name__} is no table. Pass paths or DataFrames.")
    paths, named = find_files(names), set(map(Path, names))
    # A file that was named outright is read whatever it is called.
    wanted = [
        path for path in paths if path in named or path.suffix.lower() in table_files.SUFFIXES
    ]
    others = [path.name for path in sorted(set(paths) - set(wanted))]
    left_out.add_named("file", "in no table format that geomir reads", others)

    for path in track(wanted, "Reading labels", len(wanted)):
        yield open_table(path, columns)
    for item in given:
        if isinstance(item, pd.DataFrame):
            yield table_files.from_frame(item, "The table of sites")
