"""How commands speak: results on stdout, notes on stderr."""

import logging
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


def summary(made: str, details: Iterable[str], *following: object) -> None:
    """End a command with what it made, what it left out, and the command that comes next."""
    print(f"Wrote {made}", *details, sep="\n")
    if following:
        print("Next: geomir", shlex.join(map(str, following)))


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    logger = logging.getLogger("geomir")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
