"""Reading a catalog, and finding the files of its sources."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from geomir.catalog.schema import FORMAT_VERSION, Entry, Meta
from geomir.errors import InputError, OutputError, listing
from geomir.files import as_path, expand, is_url

FILE_NAME = "data_catalog.yaml"
SHIPPED = Path(__file__).with_name(FILE_NAME)

_MOST_BYTES, _MOST_VALUES = 1 << 20, 200_000

_PLAINER = {
    "tuple_type": "it should be a list, like [a, b]",
    "string_type": "it should be text. Put it in quotes",
    "model_type": "it should hold fields, each indented on a line of its own",
}

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Catalog:
    """A user's sources, and after them those that come with geomir."""

    path: Path
    root: Path
    entries: dict[str, Entry]
    own: tuple[str, ...]
    """The names of the user's."""

    @classmethod
    def load(cls, path: Path | None = None) -> "Catalog":
        """By default this reads the file in the working folder, if there is one."""
        if path and not path.is_file():
            raise InputError(f"{path} does not exist. Check the path.")
        path, shipped = path or Path(FILE_NAME), _parse(SHIPPED)
        content = _parse(path) if path.is_file() else {}
        meta = _checked(Meta, content.pop("meta", None) or {}, path, "meta")
        if meta.version > FORMAT_VERSION:
            raise InputError(f"{path} is of version {meta.version}, which needs a newer geomir.")
        roots = [path.parent / as_path(root) for root in meta.roots or (".",)]
        del shipped["meta"]
        entries = {
            str(name): _checked(Entry, _changed(shipped.get(name), content, name), path, name)
            for name in content | shipped
        }
        root = next(filter(Path.is_dir, roots), roots[0])
        return cls(path, root, entries, tuple(map(str, content)))

    def files(self, name: str) -> list[Any]:
        """List what a source matches on disk, or else give its URL."""
        entry, uri = self.entries[name], self._pattern(name)
        if is_url(entry.uri):
            return [entry.uri]
        found = expand(self.root / uri)
        return [own for own in found if own.suffix.lower() in entry.suffixes or not entry.suffixes]

    def folder(self, name: str) -> Path:
        """Give the folder to fetch a source into, which is never outside the catalog's own."""
        uri = self.entries[name].uri
        folder = self.root.joinpath(*takewhile(_is_fixed, self._pattern(name).parts))
        folder = folder.parent if folder.suffix.lower() in self.entries[name].suffixes else folder
        if is_url(uri) or not folder.resolve().is_relative_to(self.path.parent.resolve()):
            raise OutputError(
                f"{self.path} keeps {name} outside its own folder, where it may not choose to "
                f"write. If that is what you want, say so with --out {listing([folder])}."
            )
        return folder

    def finds(self, name: str, file: str) -> bool:
        """Tell whether a source would match a file of some name in its `folder`."""
        *_, last = parts = self._pattern(name).parts or (".",)
        free = [own for own in dropwhile(_is_fixed, parts) if own != "**"]
        if not free:
            return last == file or self.folder(name) == self.root / self._pattern(name)
        return len(free) == 1 and fnmatch(file, free[0])

    def _pattern(self, name: str) -> Path:
        return as_path(re.sub(r"\{[^}]*\}", "*", self.entries[name].uri))

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            known = listing(self.entries, 30)
            raise InputError(f"The catalog has no source {name!r}. It has {known}.")
        return self.entries[name]

    def choose(self, name: str | None) -> tuple[Entry, list[Any]]:
        """Give the named source with its files, or else the only one of rasters that has any."""
        if name and not self.entry(name).is_raster:
            raise InputError(f"{name} is a source of labels, and --source takes one of rasters.")
        names = [name] if name else [key for key, own in self.entries.items() if own.is_raster]
        present = {key: files for key in names if (files := self.files(key))}
        present = {key: own for key, own in present.items() if key in self.own} or present
        if len(present) > 1:
            raise InputError(
                f"{self.path} has several sources with files: {listing(present)}. "
                f"Choose one with --source {next(iter(present))}."
            )
        if not present:
            raise self._no_files([key for key in names if name or key in self.own])
        ((key, files),) = present.items()
        return self.entries[key], files

    def _no_files(self, names: list[str]) -> InputError:
        if not names:
            return InputError(
                f"No raster was named, and no source of {FILE_NAME} has files here. Name the "
                "rasters, or see geomir info for the sources that geomir fetch can get."
            )
        places = listing(f"{key} ({self.root / self.entries[key].uri})" for key in names)
        fetched = [key for key in names if self.entries[key].remote]
        remedy = f"Run geomir fetch {fetched[0]}" if fetched else "Correct its uri"
        return InputError(
            f"{self.path} matches no file: {places}. {remedy}, or name the rasters themselves."
        )


def _is_fixed(part: str) -> bool:
    return not re.search(r"[*?\[]", part)


def _changed(shipped: Any, content: dict[Any, Any], name: Any) -> Any:
    """An entry with no driver changes only the fields that it has, of the one that geomir ships."""
    own = content.get(name, {})
    if not shipped or not isinstance(own, dict) or "driver" in own:
        return own
    return _merged(shipped, own)


def _merged(shipped: dict[Any, Any], own: dict[Any, Any]) -> dict[Any, Any]:
    """Other products take the place of the shipped ones. Every other mapping is added to."""
    both = [key for key in own if isinstance(own[key], dict) and isinstance(shipped.get(key), dict)]
    inner = {key: _merged(shipped[key], own[key]) for key in both if key != "products"}
    return shipped | own | inner


def _parse(path: Path) -> dict[Any, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over 1 MiB, which no catalog is. Check the file.")
    try:
        document = path.read_bytes()
        _inspect(yaml.compose(document, yaml.SafeLoader))
        content = yaml.safe_load(document) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # The library's own message quotes the line, which may hold a key.
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        line = f", in line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{path} is not sound YAML: {' '.join(str(cause).split())}{line}"
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must be a mapping of source names to their entries.")
    return content


def _inspect(root: yaml.Node | None) -> None:
    """Refuse a repeated name, of which YAML would let the last win, and aliases that multiply."""
    waiting = [root]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        if isinstance(node := waiting.pop(), yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            waiting += [part for pair in node.value for part in pair]
            keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            firsts = {key.value: key for key in reversed(keys)}
            if again := next((key for key in keys if key is not firsts[key.value]), None):
                remedy = "write <<: [*a, *b]" if again.value == "<<" else "rename or delete one"
                problem = f"{again.value} is there twice, so {remedy}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=again.start_mark)
        if len(waiting) > _MOST_VALUES:
            break
    raise yaml.YAMLError(f"its aliases make over {_MOST_VALUES:,} values.")


def _checked(model: type[M], content: Any, path: Path, name: object) -> M:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        # After "remote" comes the name of its service, which is no field.
        place = [*first["loc"][:1], *first["loc"][1 + (first["loc"][:1] == ("remote",)) :]]
        field = ".".join(map(str, (name, *place)))
        cause = _PLAINER.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise InputError(f"{path}, {field}: {cause}.") from None
