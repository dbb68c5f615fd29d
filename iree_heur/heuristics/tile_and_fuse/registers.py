"""An estimate of the vector registers that a thread needs, with no compiler."""

from math import prod
from typing import NamedTuple

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.occupancy import register_budget
from iree_heur.heuristics.tile_and_fuse import fusion
from iree_heur.heuristics.tile_and_fuse.plan import Plan, pads_accumulator, pads_conv_init
from iree_heur.model.problem import bit_width

_REGISTER_BITS = 32


class Estimate(NamedTuple):
    parts: dict[str, int]
    total: int
    budget: int  # 0 where the weights are not calibrated

    @property
    def spills(self) -> bool:
        return 0 < self.budget < self.total


def terms(case: Case, plan: Plan) -> dict[str, float]:
    """What one thread holds, in registers. The policy weighs each."""
    schedule, lanes = plan.schedule, plan.schedule.intrinsic.layouts
    share, batch = bit_width(case.types.lhs) / _REGISTER_BITS, _batch(schedule)
    lhs = prod(schedule.m_tiles) * lanes[0].per_lane * share
    rhs = prod(schedule.n_tiles) * lanes[1].per_lane * share
    m, n, k = schedule.tile
    copied = (m + n) * k * batch / (schedule.subgroups * case.target.subgroup_size)
    depth, loops = prod(schedule.k_tiles) * batch, prod(case.k) > k
    across_k = case.lhs_transposed, not case.rhs_transposed
    computed = fusion.computed_operands(case)
    gathered = (lhs * across_k[0] + rhs * across_k[1]) / share
    prefetches = loops and plan.prefetch_stages > 1 and not plan.dma
    carries = prefetches and prod(case.k) > 2 * k  # two steps are a prologue and an epilogue
    return {
        "fixed": 1,
        "accumulators": accumulators(case, schedule),
        "fragments": (lhs + rhs) * min(depth, 2),
        "k_step": (lhs + rhs) * (depth - 1),
        "reused": min(lhs, rhs) * depth * loops,
        "transposed": gathered * depth,
        "gathered": gathered,
        "prefetch": copied * share * prefetches,
        "depth": depth * carries,
        "depth_across": depth * (carries and across_k[1] and case.problem.conv is None),
        "dma": copied * share * plan.dma,
        "padding": copied * share * (prod(case.k) % k != 0),
        "im2col": copied * (case.problem.conv is not None and any(across_k)),
        "computed": copied * (m * computed[0] + n * computed[1]) / (m + n),
    }


def _batch(schedule: Schedule) -> int:
    return prod(schedule.batch_tiles) // (schedule.intrinsic.batch or 1)


def accumulators(case: Case, schedule: Schedule) -> int:
    tiles = prod(schedule.m_tiles) * prod(schedule.n_tiles) * _batch(schedule)
    bits = schedule.intrinsic.layouts[-1].per_lane * bit_width(case.types.acc)
    return tiles * bits // _REGISTER_BITS


def available(case: Case, schedule: Schedule, waves_per_eu: int = 0) -> int:
    threads = schedule.subgroups * case.target.subgroup_size
    file = case.rules.register_file
    return min(register_budget(case.target, file, threads), file.per_simd // max(waves_per_eu, 1))


def overflows(case: Case, plan: Plan) -> bool:
    """By the estimate, calibrated or not: good enough to rank by."""
    return estimate(case, plan).total > available(case, plan.schedule, plan.waves_per_eu)


def estimate(case: Case, plan: Plan) -> Estimate:
    weights, schedule = case.rules.registers, plan.schedule
    parts = {name: round(getattr(weights, name) * n) for name, n in terms(case, plan).items()}
    budget = available(case, schedule, plan.waves_per_eu) * weights.calibrated
    if budget and _pads_old_result(case, plan):  # each thread then holds the whole tile
        parts["padded old result"] = prod(schedule.tile[:2])
    return Estimate(parts, sum(parts.values()), budget)


def _pads_old_result(case: Case, plan: Plan) -> bool:
    if not (case.problem.reads_init and plan.padded) or plan.promote_result:
        return False
    in_place = not plan.convert_acc_gemm
    return (in_place and pads_accumulator(case, plan)) or pads_conv_init(case, plan)
