"""Running tasks on dask, with their results streaming back in order."""

from collections.abc import Callable, Iterable, Iterator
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
    while batch := list(islice(waiting, size)):
        yield from dask.compute(*(dask.delayed(_Call(task, each))() for each in batch))


class _Call:
    """Hides a task's arguments from dask, which would take dataclasses apart to look inside."""

    def __init__(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.task, self.arguments = task, arguments

    def __call__(self) -> Any:
        return self.task(*self.arguments)
