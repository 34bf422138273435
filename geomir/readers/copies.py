"""Second downloads and copies of a raster, like ``a (1).tif`` beside ``a.tif``."""

import filecmp
import re
from collections.abc import Sequence
from pathlib import Path

from geomir.bags import Tally
from geomir.errors import InputError
from geomir.readers.envi import files_of

_ENDING = re.compile(r"( ?\(\d{1,2}\)|( -)? copy( \d+| \(\d+\))?)$", re.IGNORECASE)


def without_copies(paths: Sequence[Path], left_out: Tally, *, may_differ: bool) -> list[Path]:
    firsts: dict[Path, Path] = {}
    copies = set()
    files = (own for own in paths if isinstance(own, Path) and own.is_file())
    for path in sorted(files, key=lambda own: len(own.name)):
        first = firsts.setdefault(path.with_stem(_ENDING.sub("", path.stem) or path.stem), path)
        if first == path:
            continue
        pairs = zip(files_of(first), files_of(path), strict=True)
        if all(filecmp.cmp(*pair, shallow=False) for pair in pairs):
            copies.add(path)
        elif not (may_differ or _ENDING.search(first.stem)):
            raise InputError(
                f"{path} is named like a copy of {first.name}, and differs from it. "
                "Remove or rename one."
            )
    left_out.add_named("file", "copying another", sorted(own.name for own in copies))
    return [own for own in paths if own not in copies]
