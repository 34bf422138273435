"""Progress bars on stderr, for callers that have asked to see them."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

shown: ContextVar[bool] = ContextVar("shown", default=False)


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Pass `items` through, with a bar while `shown` is set."""
    if not shown.get():
        yield from items
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)
