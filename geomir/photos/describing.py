"""From files of photos to features, with the decoding done while the network works."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geomir import journal
from geomir.lookahead import ahead
from geomir.photos.encoder import Encoder
from geomir.photos.reading import UnreadableError, cut, open_photo
from geomir.progress import track


class Described(NamedTuple):
    features: np.ndarray
    """``(photo, crop, feature)``, of the photos that could be read."""
    faults: np.ndarray
    """For each photo, why it could not, or nothing."""


def describe(paths: Sequence[Path], encoder: Encoder, crops: np.ndarray) -> Described:
    """Copies of one photo are encoded once, so they get the very same features."""
    faults = np.full(len(paths), "", object)
    seen: dict[bytes, int] = {}
    copy_of: list[int] = []
    waiting: list[np.ndarray] = []
    features = []
    for number, read in enumerate(track(_read(paths, encoder, crops), "Encoding", len(paths))):
        if isinstance(read, UnreadableError):
            faults[number] = str(read)
            continue
        pictures, digest = read
        waiting.extend(() if digest in seen else pictures)
        copy_of.append(seen.setdefault(digest, len(seen)))
        while len(waiting) >= encoder.batch_size:
            features.append(_encoded(waiting[: encoder.batch_size], encoder))
            del waiting[: encoder.batch_size]
    features += [_encoded(waiting, encoder)] if waiting else []
    if not seen:
        return Described(np.empty((0, len(crops), 0), np.float32), faults)
    return Described(np.concatenate(features).reshape(len(seen), len(crops), -1)[copy_of], faults)


def _encoded(pictures: Sequence[np.ndarray], encoder: Encoder) -> np.ndarray:
    notes = journal.current.get().of(encoder.fingerprint, batch := np.stack(pictures))
    if not (kept := notes.recall()):
        notes.keep(kept := {"features": encoder(batch)})
    return kept["features"]


def _read(
    paths: Sequence[Path], encoder: Encoder, crops: np.ndarray
) -> Iterator[tuple[np.ndarray, bytes] | UnreadableError]:
    finest = round(encoder.side / (crops[:, 2] - crops[:, 0]).min())

    def read(path: Path) -> tuple[np.ndarray, bytes] | UnreadableError:
        try:
            pictures = cut(open_photo(path, finest), crops, encoder.side)
        except UnreadableError as error:
            return error
        return pictures, hashlib.sha256(pictures[0]).digest()

    depth = 2 * encoder.batch_size // len(crops) + 1
    return ahead(read, paths, threads=-(-encoder.batch_size // 16), depth=depth)
