"""One family of errors. Each message gives the place, the cause and the way out."""

from collections.abc import Iterable


class GeomirError(Exception):
    """Something that the user can put right."""


class InputError(GeomirError, ValueError):
    """A file or object is missing, damaged, ambiguous or of the wrong kind."""


class MismatchError(InputError):
    """Inputs that are sound one by one do not fit together."""


class OutputError(GeomirError):
    """A result cannot be written where it was asked for."""


class UsageError(GeomirError, ValueError):
    """An option or setting has a value that cannot work."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def counted(number: int, noun: str) -> str:
    """Write ``1 bag`` or ``1,212 bags``."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"
