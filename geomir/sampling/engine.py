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
    job, waiting = _Job(task), iter(arguments)
    size = per_worker * (dask.config.get("num_workers", None) or CPU_COUNT)
    # The next batch runs while the caller works on this one's results.
    with ThreadPoolExecutor(1) as ahead:
        running = None
        try:
            while batch := [dask.delayed(_Call(job, own))() for own in islice(waiting, size)]:
                finished, running = running, ahead.submit(dask.compute, *batch)
                yield from finished.result() if finished else ()
            yield from running.result() if running else ()
        finally:
            job.abandoned = True


class _Job:
    def __init__(self, task: Callable[..., Any]) -> None:
        self.task = task
        self.abandoned = False
        """After an error or Ctrl-C, tasks that have not begun are not worth waiting for."""


class _Call:
    """Hides a task's arguments from dask, which would take dataclasses apart to look inside."""

    def __init__(self, job: _Job, arguments: tuple[Any, ...]) -> None:
        self.job, self.arguments = job, arguments

    def __call__(self) -> Any:
        return None if self.job.abandoned else self.job.task(*self.arguments)
