"""Running tasks on dask, with their results streaming back in order."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import dask
from dask.system import CPU_COUNT

T = TypeVar("T")


def in_parallel(
    task: Callable[..., T], arguments: Iterable[tuple[Any, ...]], per_worker: int
) -> Iterator[T]:
    """Call `task` on dask's current scheduler, holding only a few results for each worker."""
    waiting = iter(arguments)
    size = per_worker * (dask.config.get("num_workers", None) or CPU_COUNT)
    batches = iter(lambda: list(islice(waiting, size)), [])
    # The next batch runs while the caller works on this one's results.
    with ThreadPoolExecutor(1) as ahead:
        running = None
        for batch in batches:
            following = ahead.submit(
                dask.compute, *(dask.delayed(_Call(task, own))() for own in batch)
            )
            finished, running = running, following
            yield from finished.result() if finished else ()
        yield from running.result() if running else ()


class _Call:
    """Hides a task's arguments from dask, which would take dataclasses apart to look inside."""

    def __init__(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.task, self.arguments = task, arguments

    def __call__(self) -> Any:
        return self.task(*self.arguments)
