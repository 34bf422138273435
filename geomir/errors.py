"""One family of errors. Each message gives the place, the cause and the way out."""

import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_OF_THE_MACHINE = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC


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


class WorkerError(GeomirError):
    """A process that did part of a job is gone."""


class ServiceError(GeomirError):
    """A web service cannot be reached, or refuses."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def needing(extra: str, subject: str) -> Iterator[None]:
    """Name the extra that some imports come with, if they fail."""
    try:
        yield
    except ImportError as error:
        raise UsageError(
            f"{subject} needs {error.name}. Install the extra: pip install 'geomir[{extra}]'."
        ) from None


@contextmanager
def blaming(name: object, remedy: str = "Download or save it again.") -> Iterator[None]:
    """Name the file, if what is in it trips a library up. Each has errors of its own."""
    try:
        yield
    except (GeomirError, MemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError | PermissionError) and error.filename:
            raise unreachable(error.filename) from error
        if isinstance(error, OSError) and error.errno in _OF_THE_MACHINE:
            raise
        cause = re.split(r"[\n;]", str(error).strip())[0].rstrip(".") or type(error).__name__
        raise InputError(f"{name} is damaged or of another kind ({cause}). {remedy}") from error


def unreachable(path: object) -> InputError:
    return InputError(
        f"{path} is gone, or may not be opened. On a cluster, every worker must see that path."
    )


def without_secrets(name: object) -> str:
    """Cut the password and the query out of a URL."""
    return re.sub(r"://(?:[^/]*@)?([^?#]*).*", r"://\1", str(name))


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    words = list(map(without_secrets, names))
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def counted(number: int, noun: str) -> str:
    """Write ``1 bag`` or ``1,212 bags``."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"
