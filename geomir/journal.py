"""Finished pieces of a long job, kept beside its output so that a second run goes on from them.

A piece is some arrays and some plain data, under a hash of all that went into it. So a changed
input finds none.
"""

import hashlib
import json
import shutil
import time
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geomir import __version__

GRACE_S = 2.0
"""What is finished this soon is quicker to do again, and a short job then leaves nothing behind."""

Kept = dict[str, Any]
"""Arrays, and anything that JSON holds, by name."""

_PLAIN = "plain data"


@dataclass(frozen=True)
class Journal:
    """Without a folder it keeps nothing."""

    folder: Path | None = None
    job: str = ""
    begun: float = 0.0

    def of(self, *inputs: Any) -> "Journal":
        """Narrow it to the work on some inputs. None is one that may change unnoticed."""
        if self.folder is None or any(own is None for own in inputs):
            return Journal()
        return replace(self, job=digest(self.job, *inputs))

    @property
    def is_kept(self) -> bool:
        return bool(self.folder and (self.folder / self.job).is_file())

    def recall(self) -> Kept | None:
        if self.folder:
            # Each array has a checksum, so a piece that a crash has damaged is simply done again.
            with (
                suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
                (self.folder / self.job).open("rb") as file,
            ):
                arrays = dict(np.load(file, allow_pickle=False))
                return json.loads(arrays.pop(_PLAIN).tobytes()) | arrays
        return None

    def keep(self, piece: Mapping[str, Any]) -> None:
        """On a full disk the piece is lost. It is for the job's own output to fail."""
        if self.folder and time.monotonic() - self.begun >= GRACE_S:
            arrays: Kept = {key: own for key, own in piece.items() if isinstance(own, np.ndarray)}
            plain = json.dumps({name: own for name, own in piece.items() if name not in arrays})
            arrays[_PLAIN] = np.frombuffer(plain.encode(), np.uint8)
            part = self.folder / f"{uuid.uuid4().hex}.part"
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                with part.open("wb") as file:
                    np.savez(file, **arrays)
                part.replace(self.folder / self.job)
            with suppress(OSError):
                part.unlink(missing_ok=True)


current: ContextVar[Journal] = ContextVar("current", default=Journal())  # noqa: B039


@contextmanager
def beside(out: Path | None, *inputs: Any) -> Iterator[None]:
    """Keep the work that is done within, until it has all succeeded."""
    folder = out and out.absolute().with_name(f".{out.name}.work")
    token = current.set(Journal(folder, __version__, time.monotonic()).of(*inputs))
    try:
        yield
    finally:
        current.reset(token)
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


def digest(*parts: Any) -> str:
    """Hash arrays, tables, and anything whose ``repr`` is all that there is to it."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, pd.DataFrame):
            part = pd.util.hash_pandas_object(part, index=False).to_numpy()
        if isinstance(part, np.ndarray):
            hashed.update(repr((part.shape, part.dtype)).encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(repr(part).encode(errors="replace"))
    return hashed.hexdigest()


def stamp(paths: Iterable[object]) -> str | None:
    """Tell files from what they were or will be. Anything else, or nothing, gives None."""
    listed = list(paths)
    files = [own for own in listed if isinstance(own, Path) and own.is_file()]
    states = [
        (str(own.resolve()), state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        for own, state in zip(files, map(Path.stat, files), strict=True)
    ]
    return digest(states) if len(files) == len(listed) > 0 else None
