"""Where compiles run: on this machine's cores, or on a Dask cluster."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from iree_heur.support.errors import HeurError
from iree_heur.toolchain import native


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def executor(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    if scheduler:
        with _cluster(scheduler) as cluster:
            yield cluster
        return
    threads = ThreadPoolExecutor(jobs or cores())  # each waits for a process
    try:
        yield threads
    except BaseException:
        threads.shutdown(wait=False, cancel_futures=True)
        with native.cancelled():
            threads.shutdown()
        raise
    threads.shutdown()


def _cluster(address: str) -> AbstractContextManager[Executor]:
    try:
        from iree_heur.drivers.kernels import cluster
    except ImportError:
        raise HeurError("--scheduler needs Dask: install iree-heur's `dask` extra") from None
    return cluster.connected(address)
