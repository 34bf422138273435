"""Finding input files, and writing outputs whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from geomir.errors import InputError, OutputError, UsageError, without_secrets

PathLike = str | os.PathLike[str]

PROVENANCE = "provenance.json"
"""How the name ends of a file that says what made the outputs beside it."""

_SCRATCH = ".geomir-"


def as_list(one_or_many: Any) -> list[Any]:
    """Let an argument be one thing, or a list, tuple or generator of them."""
    many = isinstance(one_or_many, list | tuple | set | range | Iterator)
    return list(one_or_many) if many else [one_or_many]


def as_path(name: Any, what: str = "A path") -> Path:
    if not isinstance(name, str | os.PathLike):
        raise UsageError(f"{what} is needed, not a {type(name).__name__}. Check the order.")
    return Path(os.path.expanduser(name))  # noqa: PTH111  (Path's own raises on ~data)


def output_path(out: PathLike | None) -> Path | None:
    return None if out is None else as_path(out, "A path for out")


def is_url(name: object) -> bool:
    return isinstance(name, str) and "://" in name


def expand(name: PathLike) -> list[Path]:
    """List the files that a file name, folder or glob stands for, without hidden ones.

    A Zarr store counts as one file.
    """
    path = as_path(name)
    if path.is_file() or (path.is_dir() and path.suffix == ".zarr"):
        return [path]
    # A folder that exists is no pattern, even with brackets in its name.
    folder = next(filter(Path.is_dir, (path, *path.parents)), Path())
    rest = "*" if folder == path else path.relative_to(folder)
    pattern = str(Path(glob.escape(str(folder)), rest))
    matches = (Path(match) for match in glob.glob(pattern, recursive=True))  # noqa: PTH207
    return sorted({file for match in matches if _may_be_data(match) for file in expand(match)})


def _may_be_data(path: Path) -> bool:
    return path.exists() and not path.name.endswith(PROVENANCE)


def find_files(names: Iterable[PathLike]) -> list[Path]:
    """Expand several names, insisting that each finds something. Each file comes once."""
    found: dict[Path, Path] = {}
    for name in names:
        if is_url(name):
            raise InputError(
                f"{without_secrets(name)} is a URL, and only the GeoTIFFs of bag and map are read "
                "from one. Download it first."
            )
        if not (files := expand(name)):
            cause = "holds no files" if Path(name).is_dir() else "does not exist"
            raise InputError(f"{name} {cause}. Check the path.")
        found |= {file.resolve(): file for file in files}
    return [found[key] for key in sorted(found)]


def refuse_existing(targets: Iterable[Path], overwrite: bool) -> None:
    """Stop before any work is done, if finishing it would replace something unasked."""
    for target in targets:
        if target.exists() and not overwrite:
            raise OutputError(f"{target} exists. Pass --overwrite, or choose another --out.")


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Not even --overwrite lets a job replace what it reads."""
    read = {Path(name).resolve() for name in inputs if isinstance(name, str | os.PathLike)}
    if both := [path for path in outputs if path.resolve() in read]:
        raise OutputError(f"{both[0]} is one of the inputs. Choose another --out.")


@contextmanager
def staged(folder: Path, *, overwrite: bool, retire: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose contents move into `folder` if the block succeeds.

    The entries of `folder` that are in `retire` go at the same time.
    """
    # On the same file system, so that the last step is a rename.
    beside = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        recover(beside)
        with (
            tempfile.TemporaryDirectory(
                prefix=_SCRATCH, dir=beside.absolute(), ignore_cleanup_errors=True
            ) as scratch,
            ExitStack() as held,
        ):
            with suppress(OSError, NotImplementedError):  # Not every file system has locks.
                held.enter_context(FileLock(Path(scratch, "lock")))
            new, old = Path(scratch, "new"), Path(scratch, "old")
            old.mkdir()
            new.mkdir()
            yield new
            _publish(sorted(new.iterdir()), folder, old, overwrite, retire)
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(f"Cannot write in {folder}: {cause}. Nothing was changed.") from error


def recover(folder: Path) -> None:
    """Remove what killed runs have left, after putting back any output that they had moved."""
    for new in folder.glob(f"{_SCRATCH}*/new"):
        with suppress(OSError, NotImplementedError), FileLock(new.with_name("lock"), timeout=0):
            unfinished = any(new.iterdir())
            for old in new.parent.glob("old/*"):
                if unfinished and not (folder / old.name).exists():
                    old.rename(folder / old.name)
            if not (unfinished and any(new.parent.glob("old/*"))):
                shutil.rmtree(new)
                shutil.rmtree(new.parent)


def _publish(
    outputs: list[Path], folder: Path, attic: Path, overwrite: bool, retire: Iterable[Path]
) -> None:
    retire = list(retire)
    refuse_existing(sorted({folder / output.name for output in outputs} - {*retire}), overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        for path in retire:
            undo.callback(path.rename(attic / path.name).rename, path)
        for output in outputs:
            target = folder / output.name
            if target.is_dir() and not output.is_dir():
                raise OutputError(f"{target} is a folder. Give --out a file name.")
            if target.exists():
                undo.callback(target.rename(attic / output.name).rename, target)
            undo.callback(output.rename(target).rename, output)
        undo.pop_all()
