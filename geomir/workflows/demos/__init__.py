"""The parts of each demo that come before and after the public commands.

A demo is a module with COMMANDS, MAP, ``simulate(folder, seed)`` and ``compare_with_truth``.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geomir.errors import OutputError, listing
from geomir.files import refuse_existing, staged

MAP, PICTURE = "map.tif", "truth.png"
SAMPLED = "--model attention --set resample=32 --set patience=8"
QUICK = f"{SAMPLED} --model aggregated --folds 3 --set intervals=none"
"""Options that keep a demo to about a minute."""

_MANIFEST = "simulated.json"


@contextmanager
def demo_folder(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder`. All that it can replace is an earlier demo."""
    if present := _files(folder):
        manifest = folder / _MANIFEST
        listed = json.loads(manifest.read_bytes())["files"] if manifest.exists() else []
        if others := sorted(set(present) - {*listed, _MANIFEST}):
            raise OutputError(
                f"{folder} holds files that are not a demo's: {listing(others, 3)}. "
                "Move them, or choose another --out."
            )
        refuse_existing([folder], overwrite)
    earlier = list(folder.iterdir()) if present else []
    with staged(folder.absolute(), overwrite=overwrite, retire=earlier) as scratch:
        yield scratch
        about = {"note": "geomir demo simulated all the data here.", "files": _files(scratch)}
        (scratch / _MANIFEST).write_text(json.dumps(about, indent=1))


def _files(folder: Path) -> list[str]:
    """List a folder's files, but not the notes that QGIS and file browsers leave."""
    files = (path for path in folder.rglob("*") if path.is_file())
    own = (
        path for path in files if path.name != ".DS_Store" and not path.name.endswith(".aux.xml")
    )
    return sorted(path.relative_to(folder).as_posix() for path in own)
