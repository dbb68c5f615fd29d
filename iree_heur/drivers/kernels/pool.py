"""Where compiles run: on this machine's cores, or on a Dask cluster."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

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


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise HeurError("--scheduler needs Dask: install iree-heur's `dask` extra") from None
    try:
        client = Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise HeurError(f"no Dask scheduler at {address}: {error}") from None
    with client:
        versions = set(client.run(native.compiler_version).values()) - {native.compiler_version()}
        if versions:
            raise HeurError(f"workers have IREE {min(versions)}, not {native.compiler_version()}")
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
