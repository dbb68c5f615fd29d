"""The other plans of a reduction."""

from collections.abc import Iterator
from itertools import product
from math import log2, prod

from iree_heur.heuristics.vector_distribute.reduction.case import ARG_COMPARE, Case, Plan
from iree_heur.heuristics.vector_distribute.reduction.mend import on_one_lane
from iree_heur.model.problem import DYNAMIC, Sizes

_POWERS = (1, 2, 4, 8, 16, 32)


def _tiles(case: Case) -> Iterator[Sizes]:
    """One row, or several along one loop."""
    bounds, parallel = case.root.bounds, case.root.parallel
    single = [int(loop in parallel) for loop in range(len(bounds))]
    yield tuple(single)
    for loop, rows in product(parallel, _POWERS[1:-1]):
        if bounds[loop] != DYNAMIC and bounds[loop] % rows == 0:
            yield (*single[:loop], rows, *single[loop + 1 :])


def _alternatives(case: Case, plan: Plan) -> Iterator[Plan]:
    """Those in which the root's step has work for every subgroup."""
    subgroup = case.target.subgroup_size
    length = case.or_assumed(case.root.bounds[case.root.reductions[-1]])
    sizes = dict.fromkeys([plan.threads, *(subgroup * count for count in _POWERS)])
    tiles = dict.fromkeys([plan.workgroup, *_tiles(case)])
    # A lone lane was chosen because sharing the row is wrong or does not compile.
    for threads, loads, tile in () if plan.one_lane else product(sizes, _POWERS, tiles):
        step = threads * loads
        is_busy = step <= length if plan.masked else length % step == 0
        if loads * case.bits <= case.load_bits and (is_busy or threads == subgroup):
            yield Plan(threads=threads, loads=loads, workgroup=tile, masked=plan.masked)
    if case.root.name == ARG_COMPARE:
        yield on_one_lane(case)


def _distance(a: Plan, b: Plan) -> float:
    """In doublings."""
    pairs = zip((a.threads, a.loads, *a.workgroup), (b.threads, b.loads, *b.workgroup), strict=True)
    return sum(abs(log2(x / y)) for x, y in pairs if x and y)


def _rows(plan: Plan) -> int:
    return prod(filter(None, plan.workgroup))


def nearest_first(case: Case, plan: Plan) -> list[Plan]:
    """Of two that are as near, the one with wider loads comes first."""
    return sorted(_alternatives(case, plan), key=lambda it: (_distance(plan, it), -it.loads))


def retreat(case: Case, plan: Plan) -> list[Plan]:
    """Registers go with the rows and loads of a thread, so plans that have fewer come first."""
    held = _rows(plan) * plan.loads
    return sorted(nearest_first(case, plan), key=lambda it: _rows(it) * it.loads >= held)
