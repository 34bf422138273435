"""A scene that has not been opened yet: what a task carries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geomir import journal
from geomir.readers.scene import Scene
from geomir.web import File

_ADDED_ENDINGS = ".aux.xml", ".msk", ".stac.json"


@dataclass(frozen=True)
class Source:
    """A way to open one scene, with enough known about it to plan the work."""

    name: str
    open: Callable[[], Scene]
    time: np.datetime64
    series: str = ""
    """Sources of different series, such as Terra and Aqua, never share an overpass."""
    duration: np.timedelta64 = np.timedelta64(0, "ms")  # noqa: RUF009
    """How long after `time` the next part of the same overpass may begin."""
    is_map: bool = False
    """Whether geomir wrote it."""
    coarse: bool = False
    """Whether only its year or month is known."""
    product: str = ""
    """The short name of a land product, such as MOD13Q1, where the file's name gives it."""
    files: tuple[File, ...] = ()
    """All that it is read from, so that a change is noticed. Nothing, if it is in memory."""

    @property
    def stamp(self) -> str | None:
        """Give what changes if its pixels do, or None if there is no telling."""
        files = stamp_with_sidecars(self.files)
        return files and journal.digest(files, self.time, self.series)

    @property
    def span(self) -> tuple[np.datetime64, np.datetime64]:
        return self.time, self.time + self.duration

    def continues(self, earlier: "Source") -> bool:
        """Tell whether this is the granule after `earlier`, or a tile beside it."""
        undated = np.isnat(self.time) and np.isnat(earlier.time)
        follows = undated or self.time - earlier.time <= earlier.duration
        return self.series == earlier.series and bool(follows)


def stamp_with_sidecars(files: Sequence[object]) -> str | None:
    local = [own for own in files if isinstance(own, Path)]
    beside = [own.with_name(own.name + end) for own in local for end in _ADDED_ENDINGS]
    beside += [own.with_suffix(end) for own in local for end in (".tfw", ".prj")]
    return journal.stamp([*files, *filter(Path.is_file, beside)])


def in_order(sources: Sequence[Source]) -> list[Source]:
    """Put the parts of each overpass side by side, whatever order they were named in."""
    return sorted(sources, key=lambda source: (source.series, str(source.time), source.name))


def overpasses(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """Group ordered sources into stretches that see no place twice: under half an orbit."""
    group = [sources[0]]
    for source in sources[1:]:
        too_long = source.time - group[0].time >= np.timedelta64(50, "m")
        if too_long or not source.continues(group[-1]):
            yield group
            group = []
        group.append(source)
    yield group
