"""The other plans of an op whose results are divided among threads."""

from collections.abc import Iterator
from itertools import product
from math import log2, prod

from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan
from iree_heur.heuristics.tile_and_fuse.elementwise.steps import NAMESPACE
from iree_heur.model.problem import DYNAMIC, Sizes

_SUBGROUPS, _WIDTHS, _STEPS = (1, 2, 4, 8), (1, 2, 4, 8, 16), (1, 2, 4, 8, 16)


def _alternatives(case: Case) -> Iterator[Plan]:
    """What the policy's steps make of other workgroups, vectors and reduction steps."""
    steps = case.setting.steps(NAMESPACE)
    for subgroups, width in product(_SUBGROUPS, _WIDTHS if case.vectorizable else (1,)):
        tiling = steps.distribute(case, subgroups * case.target.subgroup_size, width)
        for reduction in _reductions(case, tuple(steps.reduction_tile(case, tiling))):
            yield Plan(*tiling, reduction=reduction)


def _reductions(case: Case, chosen: Sizes) -> Iterator[Sizes]:
    yield chosen
    for loop in case.root.reductions[-1:]:
        for step in _STEPS:
            if case.bounds[loop] == DYNAMIC or case.bounds[loop] % step == 0:
                yield (*chosen[:loop], step, *chosen[loop + 1 :])


def _sizes(case: Case, plan: Plan) -> Sizes:
    """Its threads, the results of each, and the length of a step. No step is the whole loop."""
    steps = (plan.reduction[loop] or abs(case.bounds[loop]) or 1 for loop in case.root.reductions)
    return plan.threads, prod(filter(None, plan.thread)), prod(steps)


def nearest_first(case: Case, plan: Plan) -> list[Plan]:
    def doublings(other: Plan) -> float:
        return sum(
            abs(log2(x / y)) for x, y in zip(_sizes(case, plan), _sizes(case, other), strict=True)
        )

    return sorted(_alternatives(case), key=doublings)


def retreat(case: Case, plan: Plan) -> list[Plan]:
    """Plans in which a thread holds fewer elements come first."""
    held = prod(_sizes(case, plan)[1:])
    return sorted(
        nearest_first(case, plan), key=lambda other: prod(_sizes(case, other)[1:]) >= held
    )
