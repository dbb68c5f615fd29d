"""Every plan worth trying for a case, and the policy's order of them."""

from collections.abc import Iterator
from itertools import product
from math import prod

from iree_heur.heuristics.mma import distribution
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.intrinsics import objection, order_intrinsics
from iree_heur.heuristics.mma.schedule import Schedule, divides, misfit, shared_bytes
from iree_heur.heuristics.tile_and_fuse import aligned, cost, registers
from iree_heur.heuristics.tile_and_fuse.plan import Plan, buffer_count
from iree_heur.model.problem import Sizes

_SUBGROUPS, _TILES, _K_BITS = (1, 2, 4, 8), (1, 2, 3, 4, 8), (256, 512, 1024, 2048, 4096)
_MOST_INTRINSICS = 2


def rescheduled(case: Case, plan: Plan, schedule: Schedule) -> Plan | None:
    """The plan with another schedule, padded if it must be; None if that does not fit."""
    padded = case.is_padded or not divides(case, schedule)
    stages = plan.prefetch_stages
    if (padded and not case.is_static) or objection(case, schedule.intrinsic, not padded):
        return None
    if schedule.subgroups * case.target.subgroup_size > case.target.max_threads:
        return None
    if misfit(case, schedule, not padded, buffers=1):
        return None
    uses_dma = plan.dma and not (
        misfit(case, schedule, not padded, buffer_count(True, stages))
        or case.steps.dma_for_tile(case, schedule, stages)
    )
    return plan._replace(schedule=schedule, padded=padded, dma=uses_dma)


def alternatives(case: Case, plan: Plan) -> Iterator[Plan]:
    """Plans that differ from this one in their schedule."""
    allowed = case.steps.order_intrinsics(case, case.size_class)
    preferred = [each for each in order_intrinsics(case, "large") if each in allowed]
    usable = [each for each in (*preferred, *allowed) if not objection(case, each, False)]
    for intrinsic in list(dict.fromkeys([plan.schedule.intrinsic, *usable]))[:_MOST_INTRINSICS]:
        m_shares, n_shares = _shares(case.m, intrinsic.m), _shares(case.n, intrinsic.n)
        depths = dict.fromkeys(distribution.k_tiles(case, intrinsic, bits) for bits in _K_BITS)
        batch = distribution.batch_tile(case, intrinsic)
        for (m_subgroups, m), (n_subgroups, n), k in product(m_shares, n_shares, depths):
            schedule = Schedule(intrinsic, m, n, k, m_subgroups, n_subgroups, batch)
            if other := rescheduled(case, plan, schedule):
                yield other


def further(case: Case, plan: Plan) -> Iterator[Plan]:
    """Every schedule that needs no padding, and the alternatives, with DMA and without."""
    offered = {each.schedule: each.padded for each in alternatives(case, plan)}
    offered[plan.schedule] = plan.padded
    for schedule in aligned.schedules(case, case.steps.order_intrinsics(case, case.size_class)):
        if shared_bytes(case, schedule) <= case.target.shared_bytes:
            offered[schedule] = False
    with_dma = None if case.steps.dma_for_problem(case) else plan._replace(dma=True)
    for schedule, padded in offered.items():
        yield plan._replace(schedule=schedule, padded=padded, dma=False)
        if with_dma and (other := rescheduled(case, with_dma, schedule)) and other.dma:
            yield other


def _shares(sizes: Sizes, intrinsic_size: int) -> list[tuple[Sizes, Sizes]]:
    found = (
        distribution.spread(sizes, intrinsic_size, *pair) for pair in product(_SUBGROUPS, _TILES)
    )
    return list(dict.fromkeys(found))


def rank(case: Case, plan: Plan) -> tuple[bool, float, int]:
    """Lower is better. A plan that is expected to spill comes after all that are not."""
    expected = cost.cost(cost.terms(case, plan), case.rules.cost)
    return registers.overflows(case, plan), round(expected, 9), -prod(plan.schedule.tile)
