"""Working ahead of a loop, in threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    task: Callable[[Item], Result], items: Iterable[Item], *, threads: int, depth: int
) -> Iterator[Result]:
    """Give a task's results in order, with the next `depth` of them under way meanwhile."""
    pool = ThreadPoolExecutor(threads)
    try:
        waiting = (pool.submit(copy_context().run, task, item) for item in items)
        running = deque(islice(waiting, depth))
        while running:
            running.extend(islice(waiting, 1))
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
