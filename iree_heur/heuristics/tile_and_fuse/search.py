"""Other plans than the policy's choice. Each goes through the policy's `refine`, as that did."""

from collections.abc import Iterable, Iterator
from copy import copy

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.rules import Cost
from iree_heur.heuristics.tile_and_fuse import mend, neighbours
from iree_heur.heuristics.tile_and_fuse.latency import counts, scope
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.model.trace import Trace
from iree_heur.support.errors import Declined


def ranked(case: Case, plan: Plan) -> Iterator[Plan]:
    """By the latency model where it has constants, and else by the cost model."""
    case, plan = _searching(case), plan._replace(waves_per_eu=0)
    near = list(_refined(case, mend.safe_alternatives(case, plan)))
    far = _refined(case, (mend.made_safe(case, each) for each in neighbours.further(case, plan)))
    if scope.is_modelled(case, plan) and not _prefers_cost(case):
        yield from sorted((*near, *far), key=lambda each: counts.predicted(case, each))
        return
    # The cost model is too coarse to tell the further plans apart.
    for plans in (near, far):
        yield from sorted(plans, key=lambda each: neighbours.rank(case, each))


def _prefers_cost(case: Case) -> bool:
    weights = set(Cost._fields) - {"choose", "compute_units"}
    author = case.setting.policy.author
    return case.rules.cost.choose or any(author(case.target, "cost", key) for key in weights)


def retreat(case: Case, plan: Plan) -> Iterator[Plan]:
    """The same tile made safe, then ever smaller ones."""
    case = _searching(case)
    return _refined(case, _ever_lighter(case, plan))


def _ever_lighter(case: Case, plan: Plan | None) -> Iterator[Plan]:
    while plan:
        safe = mend.made_safe(case, plan)
        yield safe
        plain = safe._replace(
            pad_conv=False,
            dma=False,
            waves_per_eu=0,
            convert_acc_gemm=safe.convert_acc_gemm or case.problem.accumulates,
        )
        yield plain
        yield plain._replace(promote_result=True)
        plan = mend.lighter(case, plan)


def _searching(case: Case) -> Case:
    """What the steps note about a candidate is no part of the decision's trace."""
    other = copy(case)
    other.trace, other.is_searching = Trace(), True
    return other


def _refined(case: Case, plans: Iterable[Plan]) -> Iterator[Plan]:
    for plan in plans:
        try:
            yield case.steps.refine(case, plan)
        except Declined:
            continue
