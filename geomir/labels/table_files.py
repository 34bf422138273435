"""Tables as people save them: any separator, a title above the header, empty rows."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import fsspec
import numpy as np
import pandas as pd

from geomir.errors import InputError, blaming, listing
from geomir.labels.tables import Table

TEXT = (".csv", ".tsv", ".txt", ".dat", ".lev10", ".lev15", ".lev20", ".gz", ".bz2", ".zip")
VECTOR = (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".kml")
SUFFIXES = (*TEXT, *VECTOR, ".xlsx", ".parquet")

_SEPARATORS = (",", ";", "\t", "|", " ")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_BYTES = 1 << 30
"""Of a table, once it is unpacked."""
MOST_COLUMNS = 50_000
_MOST_SHEET_CELLS = 50_000_000
_LONGEST_LINE = 100 * MOST_COLUMNS
_HEAD_LINES = 200
_SPARE_COLUMNS = 8

ChooseColumns = Callable[[Sequence[str]], Sequence[str] | None]
"""Given a row's cells: None if it is not the header, or else the columns to read."""


def read_table(path: Path, choose: ChooseColumns) -> Table:
    """Read a text, spreadsheet, Parquet or vector file."""
    suffix = path.suffix.lower()
    with _readable(path):
        if suffix in (*VECTOR, ".parquet") or _zipped_shapefile(path):
            return read_vector(path)
        text = _sheet_as_text(path, choose) if suffix == ".xlsx" else _read_text(path)
        return _parse(str(path), text, choose)


def read_matrix(path: Path) -> np.ndarray | None:
    """Read a text file of nothing but numbers, or give None if it is any other kind."""
    if path.suffix.lower() not in (*TEXT, ".data", "") or _zipped_shapefile(path):
        return None
    with _readable(path):
        text = _read_text(path).lstrip()
    first = _head(text[:1_000_000])[0]
    cells = re.split(r"\s*[,\s]\s*", first.strip())
    if len(cells) < 3 or pd.to_numeric(pd.Series(cells), errors="coerce").isna().any():
        return None
    with _readable(path):
        return np.loadtxt(io.StringIO(text), delimiter="," if "," in first else None, ndmin=2)


def read_vector(path: Path) -> Table:
    """Read whatever GeoPandas does, provided that it holds one layer."""
    import geopandas

    with _readable(path):
        if path.suffix.lower() == ".parquet":
            return from_frame(_read_parquet(path), str(path))
        if path.is_file() and path.suffix.lower() in (".geojson", ".json", ".kml"):
            require_small(path, path.stat().st_size)
        name = _zipped_shapefile(path) or path
        if len(layers := geopandas.list_layers(name).dropna()["name"]) > 1:
            raise InputError(f"{path} has the layers {listing(layers)}. Save one on its own.")
        frame = geopandas.read_file(name, layer=next(iter(layers), None))
        if path.suffix.lower() in (".geojson", ".json"):
            _require_all_features(path, len(frame))
        return from_frame(frame, str(path))


def _require_all_features(path: Path, read: int) -> None:
    """GDAL skips, without a word, a feature whose type is misspelled."""
    if (content := path.read_bytes()).count(b'"coordinates"') > read:
        # There may be an object on each line.
        first, _ = json.JSONDecoder().raw_decode(content.decode("utf-8-sig").strip())
        if len(features := first.get("features", ())) > read:
            raise InputError(
                f"Only {read} of the {len(features)} features of {path} can be read. "
                'Each must have "type": "Feature", spelled just so.'
            )


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Download or save it again.")
    with blaming(path):
        yield


def require_small(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} holds over 1 GiB, the limit for a table. Split it into several.")


def require_small_zip(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        require_small(path, sum(own.file_size for own in archive.infolist()))


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    return Table(name, frame.set_axis(frame.index + 1))


def _zipped_shapefile(path: Path) -> str | None:
    """Give GDAL's name for the folder of shapefiles in a zip."""
    if path.suffix.lower() != ".zip":
        return None
    with zipfile.ZipFile(path) as archive:
        found = (name for name in archive.namelist() if name.lower().endswith(".shp"))
        inside = next((name for name in found if not name.startswith("__MACOSX")), None)
    return inside and f"/vsizip/{path.absolute()}/{inside.rpartition('/')[0]}"


def _read_parquet(path: Path) -> pd.DataFrame:
    import geopandas
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    require_small(path, about.num_rows * about.num_columns)
    has_geometry = b"geo" in (about.metadata or {})
    return geopandas.read_parquet(path) if has_geometry else pd.read_parquet(path)


def _read_text(path: Path) -> str:
    compression = fsspec.utils.infer_compression(path.name)
    with path.open("rb") as file:
        if compression == "zip" and len(zipfile.ZipFile(file).namelist()) != 1:
            raise InputError(
                f"{path} does not hold exactly one file. Unzip it, and name the tables."
            )
        require_small(path, path.stat().st_size)
        stream = fsspec.compression.compr[compression](file, mode="rb")
        content = bytearray()
        while block := stream.read(1 << 24):
            content += block
            require_small(path, len(content))
    # Left to choose, the library takes UTF-8 with a few symbols in it for Windows' own code page.
    readings = charset_normalizer.from_bytes(
        bytes(content), cp_isolation=_ENCODINGS, threshold=np.inf
    )
    text = min(readings, key=lambda own: _ENCODINGS.index(own.encoding), default=None)
    if text is None or "\0" in str(text)[:1000]:
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8.")
    return str(text)


def _sheet_as_text(path: Path, choose: ChooseColumns) -> str:
    """Give the one sheet that has the wanted header, as the text that it would be saved as."""
    require_small_zip(path)
    with pd.ExcelFile(path, "openpyxl") as book:
        for sheet in book.book.worksheets:
            _require_few_cells(path, sheet)
        sheets = pd.read_excel(book, sheet_name=None, header=None, dtype=object)
    texts = {name: sheet.to_csv(header=False, index=False) for name, sheet in sheets.items()}
    fitting = [name for name, text in texts.items() if _find_header(_head(text), choose)]
    if len(fitting) > 1:
        raise InputError(f"{path} has tables on sheets {listing(fitting)}. Save each on its own.")
    return texts[(fitting or list(texts))[0]]


def _require_few_cells(path: Path, sheet: Any) -> None:
    """One stray cell far from the table would make all between them part of it."""
    if not sheet.max_row or sheet.max_row * sheet.max_column > _MOST_SHEET_CELLS:
        sheet.reset_dimensions()  # They count cells that have only a format.
        widest = 0
        for number, row in enumerate(sheet.values, start=1):
            filled = [n for n, cell in enumerate(row, start=1) if cell is not None]
            if filled and number * (widest := max(widest, filled[-1])) > _MOST_SHEET_CELLS:
                raise InputError(
                    f"{path} spans over {_MOST_SHEET_CELLS:,} cells by row {number} of "
                    f"{sheet.title}, the limit for a sheet. Delete any stray cells, or use CSV."
                )


def _head(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text, maxsplit=_HEAD_LINES)


def _cells(line: str, separator: str) -> list[str]:
    row = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(row, [])]
    except csv.Error:  # A cell longer than any name of a column.
        return []


def _find_header(lines: Sequence[str], choose: ChooseColumns) -> tuple[int, str] | None:
    # A title can name every column between spaces, so a real separator is tried first.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1:]):
        for number, line in enumerate(lines[:_HEAD_LINES]):
            for separator in separators:
                if choose(_cells(line, separator)) is not None:
                    return number, separator
    return None


def _widest(lines: Sequence[str]) -> tuple[int, str]:
    """Guess the header of a table that lacks the wanted columns, so an error can list its own."""
    rows = [(n, separator) for n in range(len(lines[:20])) for separator in _SEPARATORS[:-1]]
    return max(rows, key=lambda row: sum(map(bool, _cells(lines[row[0]], row[1]))))


def _parse(name: str, text: str, choose: ChooseColumns) -> Table:
    lines = _head(text)
    if re.match(r"\s*<(!doctype|html)", text, re.IGNORECASE):
        raise InputError(f"{name} is a web page, not a table. Download it again as plain text.")
    for number, line in enumerate(lines[:_HEAD_LINES], start=1):
        many = (own for own in _SEPARATORS[:-1] if line.count(own) >= MOST_COLUMNS)
        if len(line) > _LONGEST_LINE or any(len(_cells(line, own)) > MOST_COLUMNS for own in many):
            raise InputError(
                f"{name}, line {number}, is past the limit of {MOST_COLUMNS:,} columns or "
                f"{_LONGEST_LINE:,} characters. Check that it is a table."
            )
    number, separator = _find_header(lines, choose) or _widest(lines)
    header = _cells(lines[number], separator)
    wanted = choose(header) or header
    width = len(header) + _SPARE_COLUMNS
    # The first line fixes the width, and blank ones keep pandas' line numbers the file's own.
    body = separator.join("x" * width) + "\n" * (number + 1) + "\n".join(lines[number + 1 :])
    some = [n for n, cell in enumerate(header) if cell in wanted] if wanted != header else None
    try:
        cells = pd.read_csv(
            io.StringIO(body),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            usecols=some,
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("error: ")[-1].strip()
        raise InputError(f"{name} is not a table of even rows: {cause}. Correct it.") from None
    cells = cells.set_axis(cells.index + 1).iloc[number + 1 :]
    before, _, last = text[-20_000:].rpartition("\n")
    cut_off = bool(last) and last.count(separator) < before.rpartition("\n")[2].count(separator)
    return Table(
        name, _named(name, cells, header), "\n".join(lines[:number]), cut_off and last[0] != "#"
    )


def _named(name: str, cells: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Put the header on the cells, and drop what is only layout."""
    filled = cells != ""
    first = cells.columns[0]
    remark = cells[first].str.startswith("#") & (filled.sum(axis=1) == 1)
    if (overlong := filled.loc[:, len(header) :].any(axis=1)).any():
        raise InputError(
            f"{name}, line {overlong.idxmax()}, has more cells than the header. "
            "Put quotes around any cell that holds the separator."
        )
    columns = {n: header[n] for n in cells.columns if n < len(header) and header[n]}
    again = (cells[list(columns)] == list(columns.values())).all(axis=1)
    frame = cells.loc[filled.any(axis=1) & ~again & ~remark, list(columns)]
    names = pd.Series(columns, dtype="str")
    repeat = names.groupby(names).cumcount()
    return frame.set_axis(names.where(repeat == 0, names + "." + repeat.astype("str")), axis=1)
