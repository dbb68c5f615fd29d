"""Times modules on a device, through the `timer` process."""

from importlib.util import find_spec
from statistics import median, quantiles
from typing import Any, NamedTuple

from iree_heur.support.errors import HeurError
from iree_heur.toolchain import kernels
from iree_heur.toolchain.child_process import child


class Module(NamedTuple):
    binary: bytes
    runs: int  # of each dispatch, in one call
    once: bytes = b""  # the same with one run, where more would change the result


class Trial(NamedTuple):
    inputs: list[tuple[Any, str]]  # the bits of each, and its HalElementType
    expected: Any
    tolerance: float
    takes_storage: bool
    warm_ups: int = 2
    repeats: int = 9


class Measurement(NamedTuple):
    status: str  # ok, wrong, failed, crashed or timeout
    time_us: float | None = None  # the median
    spread: float | None = None  # the interquartile range, as a share of the median
    detail: str = ""


def require_device(uri: str) -> None:
    if find_spec("iree.runtime") is None:
        raise HeurError("timing needs iree-base-runtime: install iree-heur's `runtime` extra")
    said, failure = _run(uri, None, {}, 120)
    if not said:
        raise HeurError(
            f"no device '{uri}' ({failure and failure.detail}). Run this on a machine with the GPU "
            "and its driver, or name another with --device. `check` and `score` need no GPU, and "
            "--device local-task tries the harness on the CPU"
        )


def measure(
    uri: str, trial: Trial, modules: dict[int, Module], timeout: float
) -> dict[int, Measurement]:
    """A module that kills or hangs the process costs only its own result."""
    results: dict[int, Measurement] = {}
    while rest := {number: each for number, each in modules.items() if number not in results}:
        said, failure = _run(uri, trial, rest, timeout * (len(rest) + 1))
        results |= {
            number: Measurement("wrong", detail=text)
            for kind, number, text in said
            if kind == "wrong"
        }
        if failure:
            touched = [number for kind, number, _ in said if kind == "running"]
            results |= dict.fromkeys(touched[-1:] or rest, failure)
            continue
        for number in rest.keys() - results.keys():
            results[number] = _summary(
                [it for kind, at, it in said if (kind, at) == ("sample", number)]
            )
    return results


def _summary(seconds: list[float]) -> Measurement:
    middle = median(seconds)
    low, _, high = quantiles(seconds, method="inclusive") if len(seconds) > 1 else [middle] * 3
    return Measurement("ok", round(middle * 1e6, 3), round((high - low) / middle, 4))


def _run(
    uri: str, trial: Trial | None, modules: dict[int, Module], timeout: float
) -> tuple[list[tuple[str, int, Any]], Measurement | None]:
    with child("iree_heur.toolchain.timer", (uri, trial, modules), timeout) as finished:
        if finished.status == 0:
            return finished.said, None
        failure = kernels.failure(finished.status, finished.log, timeout)
        return finished.said, Measurement(failure.status, detail=failure.detail)
