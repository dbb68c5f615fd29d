"""Reductions, whose rows the threads share, and ops in which each thread has its own."""

from collections.abc import Iterator
from itertools import product
from math import prod

from iree_heur.heuristics.rules.elementwise import sharing_rows
from iree_heur.heuristics.rules.reduction import on_one_lane
from iree_heur.heuristics.rules.rule import Use
from iree_heur.heuristics.search.space import Space
from iree_heur.heuristics.stock.elementwise.case import ElementwiseCase, ElementwisePlan
from iree_heur.heuristics.stock.elementwise.steps import NAMESPACE
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan
from iree_heur.model.graph import ARG_COMPARE
from iree_heur.model.problem import DYNAMIC, Sizes

_POWERS_OF_TWO = (1, 2, 4, 8, 16, 32)


class ReductionSpace(Space[ReductionCase, ReductionPlan]):
    def plans(self, case: ReductionCase, chosen: ReductionPlan) -> Iterator[ReductionPlan]:
        # A lone lane was chosen because sharing the row is wrong or does not compile.
        if not chosen.one_lane:
            yield from _busy_plans(case, chosen)
        if case.root.name == ARG_COMPARE:
            yield on_one_lane(case)

    def coordinates(self, case: ReductionCase, plan: ReductionPlan) -> Sizes:
        return plan.threads, plan.loads, *plan.workgroup

    def size(self, plan: ReductionPlan) -> int:
        return plan.loads

    def extra_weight(self, case: ReductionCase, plan: ReductionPlan, chosen: ReductionPlan) -> bool:
        return _elements_held(plan) >= _elements_held(chosen)


def _elements_held(plan: ReductionPlan) -> int:
    return prod(filter(None, plan.workgroup)) * plan.loads


def _busy_plans(case: ReductionCase, chosen: ReductionPlan) -> Iterator[ReductionPlan]:
    """Those in which the root's step has work for every subgroup."""
    subgroup_size = case.target.subgroup_size
    length = case.or_assumed(case.root.bounds[case.root.reductions[-1]])
    sizes = dict.fromkeys([chosen.threads, *(subgroup_size * count for count in _POWERS_OF_TWO)])
    tiles = dict.fromkeys([chosen.workgroup, *_row_tiles(case)])
    for threads, loads, tile in product(sizes, _POWERS_OF_TWO, tiles):
        step = threads * loads
        is_busy = step <= length if chosen.masked else step > 0 and length % step == 0
        if loads * case.bits <= case.load_bits and (is_busy or threads == subgroup_size):
            yield chosen._replace(threads=threads, loads=loads, workgroup=tile)


def _row_tiles(case: ReductionCase) -> Iterator[Sizes]:
    """One row, or several along one loop."""
    bounds, parallel = case.root.bounds, case.root.parallel
    one_row = [int(loop in parallel) for loop in range(len(bounds))]
    yield tuple(one_row)
    for loop, rows in product(parallel, _POWERS_OF_TWO[1:-1]):
        if bounds[loop] != DYNAMIC and bounds[loop] % rows == 0:
            yield (*one_row[:loop], rows, *one_row[loop + 1 :])


class ElementwiseSpace(Space[ElementwiseCase, ElementwisePlan]):
    def other_strategies(self, case: ElementwiseCase) -> list[Use]:
        """IREE leaves a reduction to single threads where it would have to mask its last step."""
        return [sharing_rows(case, "a candidate")]

    def plans(self, case: ElementwiseCase, chosen: ElementwisePlan) -> Iterator[ElementwisePlan]:
        """What the policy's steps make of other workgroups, vectors and reduction steps."""
        steps = case.context.steps(NAMESPACE)
        widths = _POWERS_OF_TWO[:5] if case.vectorizable else (1,)
        for subgroups, width in product(_POWERS_OF_TWO[:4], widths):
            tiling = steps.distribute(case, subgroups * case.target.subgroup_size, width)
            for reduction in _reduction_tiles(case, tuple(steps.reduction_tile(case, tiling))):
                yield ElementwisePlan(*tiling, reduction=reduction)

    def coordinates(self, case: ElementwiseCase, plan: ElementwisePlan) -> Sizes:
        return plan.threads, prod(filter(None, plan.thread)), _step_length(case, plan)

    def extra_weight(
        self, case: ElementwiseCase, plan: ElementwisePlan, chosen: ElementwisePlan
    ) -> bool:
        held, held_by_chosen = (prod(self.coordinates(case, one)[1:]) for one in (plan, chosen))
        return held >= held_by_chosen


def _reduction_tiles(case: ElementwiseCase, by_the_step: Sizes) -> Iterator[Sizes]:
    yield by_the_step
    for loop, step in product(case.root.reductions[-1:], _POWERS_OF_TWO[:5]):
        if case.bounds[loop] == DYNAMIC or case.bounds[loop] % step == 0:
            yield (*by_the_step[:loop], step, *by_the_step[loop + 1 :])


def _step_length(case: ElementwiseCase, plan: ElementwisePlan) -> int:
    """A loop that has no step is taken whole."""
    return prod(
        plan.reduction[loop] or abs(case.bounds[loop]) or 1 for loop in case.root.reductions
    )
