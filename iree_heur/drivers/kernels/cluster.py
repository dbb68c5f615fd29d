"""Compiles on a Dask cluster, whose faults become errors that name their cause."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic
from typing import Any

import dask.config
import distributed
from dask.utils import parse_timedelta

from iree_heur.drivers.kernels import cache
from iree_heur.support.errors import HeurError

_PATIENCE = "distributed.scheduler.no-workers-timeout"
_DEFAULT_PATIENCE = "60s"
_POLL_SECONDS = 0.5


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    client: Any = distributed.Client
    try:
        client = client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise HeurError(f"no Dask scheduler at {address}: {error}") from None
    with client, _Cluster(client, address) as cluster:
        yield cluster


class _Cluster(Executor):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._waiting: dict[Future[Any], Any] = {}  # Dask drops a task whose future is dropped
        self._closed = Event()
        Thread(target=self._watch, daemon=True).start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        ours: Future[Any] = Future()
        try:
            theirs = self._client.submit(_run, _installed(), fn, *args, pure=False, **kwargs)
        except Exception as error:
            raise self._explained(error) from None
        self._waiting[ours] = theirs
        theirs.add_done_callback(lambda _: self._finish(ours, theirs))
        return ours

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed.set()

    def _finish(self, ours: Future[Any], theirs: Any) -> None:
        if self._waiting.pop(ours, None) is None or self._closed.is_set():
            return
        try:
            # A result is lost with its worker, and may never be computed again.
            ours.set_result(theirs.result(timeout=_patience()))
        except Exception as error:
            ours.set_exception(self._explained(error))

    def _explained(self, error: Exception) -> HeurError:
        if isinstance(error, HeurError):
            return error
        if isinstance(error, distributed.KilledWorker):
            cause = "a compile killed each worker that tried it; they may be short of memory"
        else:
            cause = f"{type(error).__name__}: {error}"
        return HeurError(f"the Dask cluster at {self._address} failed: {cause}")

    def _watch(self) -> None:
        """Dask itself would wait for a worker for ever."""
        since, patience = None, _patience()
        while not self._closed.wait(_POLL_SECONDS):
            if not self._waiting or self._has_workers():
                since = None
            elif since is None:
                since = monotonic()
                note = f"note: no Dask worker at {self._address}; waiting {patience:g} s for one"
                print(note, file=sys.stderr)
            elif monotonic() - since > patience:
                self._give_up(f"no Dask worker at {self._address} for {patience:g} s")

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except Exception:  # the scheduler is gone too
            return False

    def _give_up(self, reason: str) -> None:
        for ours in list(self._waiting):
            if self._waiting.pop(ours, None) is not None:
                ours.set_exception(HeurError(reason))


def _patience() -> float:
    return float(parse_timedelta(dask.config.get(_PATIENCE, None) or _DEFAULT_PATIENCE))


def _installed() -> str:
    return f"{cache.builders()}, reading with {cache.readers()}"


def _run(expected: str, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Each task checks its worker, which may have joined late: the result goes in our cache."""
    if _installed() != expected:
        raise HeurError(f"a Dask worker has {_installed()}, not {expected}")
    return task(*args, **kwargs)
