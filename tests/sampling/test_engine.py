import os
import threading

import dask

from geomir.sampling.engine import in_parallel


def test_results_keep_their_order():
    assert list(in_parallel(pow, ((n, 2) for n in range(50)), 3)) == [n**2 for n in range(50)]


def test_tasks_can_run_in_other_processes():
    with dask.config.set(scheduler="processes", num_workers=1):
        assert os.getpid() not in list(in_parallel(os.getpid, [()] * 2, 2))


def test_tasks_that_have_not_begun_are_dropped_when_the_caller_gives_up():
    begun, released = [], threading.Event()

    def task(number):
        begun.append(number)
        return number < 20 or released.wait()

    with dask.config.set(num_workers=1):
        results = in_parallel(task, ((n,) for n in range(99)), per_worker=20)
        next(results)
        threading.Timer(0.5, released.set).start()
        results.close()
    assert 20 <= len(begun) <= 21
