"""Progress bars on stderr, for callers that have asked to see them."""

import threading
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

shown: ContextVar[bool] = ContextVar("shown", default=False)
_one_bar = threading.Lock()


def track(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    """Pass `items` through, with a bar while `shown` is set. Only the outermost loop gets one."""
    if not shown.get() or total == 1 or not _one_bar.acquire(blocking=False):
        yield from items
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    try:
        with progress.Progress(*columns, console=console, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            for item in items:
                yield item
                bar.advance(task)
    finally:
        _one_bar.release()
