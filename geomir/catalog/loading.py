"""Reading a catalog, and finding the files of its sources."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from geomir.catalog.schema import FORMAT_VERSION, Entry, Meta
from geomir.errors import InputError, listing
from geomir.files import expand
from geomir.readers import cubes, envi, geotiff, matlab, modis

FILE_NAME = "data_catalog.yaml"

_SUFFIXES = {
    "modis_l1b": modis.SUFFIXES,
    "modis_land": modis.SUFFIXES,
    "geotiff": geotiff.SUFFIXES,
    "cube": cubes.SUFFIXES,
    "envi": envi.SUFFIXES,
    "matlab": matlab.SUFFIXES,
}

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Catalog:
    path: Path
    root: Path
    entries: dict[str, Entry]

    @classmethod
    def load(cls, path: Path = Path(FILE_NAME)) -> "Catalog":
        if not path.is_file():
            raise InputError(
                f"There is no {path} here. Name the rasters themselves, or list them in that file."
            )
        content = _parse(path)
        meta = _checked(Meta, content.pop("meta", None) or {}, path, "meta")
        if meta.version > FORMAT_VERSION:
            raise InputError(f"{path} is of version {meta.version}, which needs a newer geomir.")
        roots = [path.parent / Path(root).expanduser() for root in meta.roots or (".",)]
        entries = {str(name): _checked(Entry, entry, path, name) for name, entry in content.items()}
        return cls(path, next(filter(Path.is_dir, roots), roots[0]), entries)

    def files(self, name: str) -> list[Path]:
        entry = self.entries[name]
        uri = Path(re.sub(r"\{[^}]*\}", "*", entry.uri)).expanduser()
        found = expand(Path(glob.escape(str(self.root))) / uri)
        return [path for path in found if path.suffix.lower() in _SUFFIXES[entry.driver]]

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            raise InputError(f"{self.path} has no source {name!r}. It has {listing(self.entries)}.")
        return self.entries[name]

    def choose(self, name: str | None) -> tuple[Entry, list[Path]]:
        """Give the named source with its files, or else the only one that has any."""
        entries = {name: self.entry(name)} if name else self.entries
        present = {key: files for key in entries if (files := self.files(key))}
        if len(present) > 1:
            raise InputError(
                f"{self.path} has several sources with files: {listing(present)}. "
                f"Choose one with --source {next(iter(present))}."
            )
        if not present:
            places = listing(f"{key} ({self.root / entry.uri})" for key, entry in entries.items())
            raise InputError(
                f"{self.path} matches no file: {places or 'it is empty'}. "
                "Correct its uri, or name the rasters themselves."
            )
        ((key, files),) = present.items()
        return entries[key], files


def _parse(path: Path) -> dict[Any, Any]:
    try:
        document = path.read_bytes()
        _refuse_repeats(yaml.compose(document, yaml.SafeLoader))
        content = yaml.safe_load(document) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not sound YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must be a mapping of source names to their entries.")
    return content


def _refuse_repeats(node: yaml.Node | None) -> None:
    """YAML parsers let the last of two entries win, which would hide a copied one."""
    names = [str(key.value) for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
    if repeated := {name for name in names if names.count(name) > 1}:
        raise yaml.YAMLError(f"{listing(sorted(repeated))} is there twice. Rename one.")


def _checked(model: type[M], content: Any, path: Path, name: object) -> M:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, (name, *first["loc"])))
        raise InputError(f"{path}, {field}: {first['msg']}.") from None
