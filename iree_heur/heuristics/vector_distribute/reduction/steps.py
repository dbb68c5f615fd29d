"""The steps of a reduction's decision. A Python policy replaces them in `class reduction:`."""

from collections.abc import Callable
from typing import NamedTuple

from iree_heur.heuristics.rules import Count, CountOrOff
from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.vector_distribute.reduction import sizing
from iree_heur.heuristics.vector_distribute.reduction.case import Case, Plan, Rules, Spread
from iree_heur.heuristics.vector_distribute.reduction.fusion import Member


def _unchanged(case: Case, plan: Plan) -> Plan:
    return plan


class Steps(NamedTuple):
    """In the order in which they run."""

    thread_loads: Callable[[Case], Count] = sizing.thread_loads
    workgroup_size: Callable[[Case, int], Count] = sizing.workgroup_size
    workgroup_tile: Callable[[Case, int], tuple[CountOrOff, ...]] = sizing.workgroup_tile
    refine: Callable[[Case, Plan], Plan] = _unchanged
    spread: Callable[[Case, Plan, Member], Spread] = sizing.spread


NAMESPACE = Namespace("reduction", Rules, Steps)
