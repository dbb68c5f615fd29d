"""Python policies: a function named after a step replaces it, and gets the old one first."""

import difflib
import traceback
from collections.abc import Callable
from pathlib import Path
from runpy import run_path
from typing import Any, get_args

from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.rules import Seeds, SizeClass
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.heuristics.tile_and_fuse.steps import Steps
from iree_heur.model.target import Chip, Intrinsic
from iree_heur.support.errors import Declined, PolicyError, suggestion

_MODULE = "iree_heur_policy"


def _counts(value: Any) -> bool:
    return isinstance(value, tuple) and all(type(item) is int and item > 0 for item in value)


def _is_seeds(value: Any) -> bool:
    return isinstance(value, Seeds) and _counts(value[:3]) and value.k_bits >= 64


def _is_schedule(value: Any) -> bool:
    is_schedule = isinstance(value, Schedule) and isinstance(value.intrinsic, Intrinsic)
    return is_schedule and all(map(_counts, value[1:]))


def _is_intrinsics(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(i, Intrinsic) for i in value)


_OBJECTION = ("a reason or None", lambda value: value is None or isinstance(value, str))
_SEEDS = ("Seeds with positive whole counts and k_bits of 64 or more", _is_seeds)
_RESULTS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "pad_sizes": ("a tuple of positive sizes", _counts),
    "choose_chip": ("a Chip or None", lambda value: value is None or isinstance(value, Chip)),
    "size_class": (f"one of {get_args(SizeClass)}", lambda value: value in get_args(SizeClass)),
    "seeds": _SEEDS,
    "dma_for_problem": _OBJECTION,
    "order_intrinsics": ("a list of Intrinsics", _is_intrinsics),
    "adjust_seeds": _SEEDS,
    "distribute": ("a Schedule of positive counts", _is_schedule),
    "shrink": ("a Schedule or None", lambda value: value is None or _is_schedule(value)),
    "dma_for_tile": _OBJECTION,
    "refine": ("a Plan", lambda value: isinstance(value, Plan) and _is_schedule(value.schedule)),
    "assemble": ("a Config", lambda value: isinstance(value, Config)),
}


def _describe(error: BaseException, path: Path) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = f":{frames[-1].lineno}" if frames else ""
    return f"{path}{line}: {type(error).__name__}: {error}"


def execute(path: Path) -> dict[str, Any]:
    try:
        return run_path(str(path), run_name=_MODULE)
    except (Exception, SystemExit) as error:
        raise PolicyError(_describe(error, path)) from None


def override(steps: Steps, namespace: dict[str, Any], path: Path) -> Steps:
    defined = {
        name: value
        for name, value in namespace.items()
        if callable(value) and getattr(value, "__module__", None) == _MODULE
    }
    for name in defined.keys() - set(Steps._fields):
        if name[0] != "_" and difflib.get_close_matches(name, Steps._fields, cutoff=0.75):
            hint = suggestion(name, Steps._fields)
            raise PolicyError(f"{path}: '{name}' is not a step (helpers start with _); {hint}")
    replaced = {
        name: _guarded(name, namespace[name], getattr(steps, name), path)
        for name in Steps._fields
        if name in defined
    }
    if not replaced:
        raise PolicyError(f"{path}: defines no step; the steps are {', '.join(Steps._fields)}")
    return steps._replace(**replaced)


def _guarded(name: str, step: Any, inherited: Any, path: Path) -> Callable[..., Any]:
    expected, accepts = _RESULTS[name]

    def run(case: Any, *arguments: Any) -> Any:
        try:
            result = step(inherited, case, *arguments)
        except (Declined, PolicyError):
            raise
        except (Exception, SystemExit) as error:
            where = f"in step {name}, on {case.problem.describe()}"
            raise PolicyError(f"{_describe(error, path)} ({where})") from None
        if not accepts(result):
            raise PolicyError(f"{path}: step {name} must return {expected}, not {result!r}")
        return result

    return run
