"""An estimate of the vector registers that a thread needs, with no compiler."""

from math import prod
from typing import NamedTuple

from iree_heur.core.case import Case
from iree_heur.core.occupancy import register_budget
from iree_heur.core.plan import Plan, has_ragged_result
from iree_heur.core.problem import bit_width
from iree_heur.core.rules import Registers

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
    schedule = plan.schedule
    intrinsic, batch = (
        schedule.intrinsic,
        prod(schedule.batch_tiles) // (schedule.intrinsic.batch or 1),
    )
    rows, columns = prod(schedule.m_tiles), prod(schedule.n_tiles)
    depth = prod(schedule.k_tiles) * batch
    lanes = intrinsic.layouts
    share = bit_width(case.types.lhs) / _REGISTER_BITS
    lhs, rhs = rows * lanes[0].per_lane, columns * lanes[1].per_lane
    m, n, k = schedule.tile
    copied = (m + n) * k * batch / (schedule.subgroups * intrinsic.subgroup_size)
    is_prefetched = plan.prefetch_stages > 1 and not plan.dma
    return {
        "fixed": 1,
        "accumulators": rows
        * columns
        * batch
        * lanes[-1].per_lane
        * bit_width(case.types.acc)
        / _REGISTER_BITS,
        "fragments": (lhs + rhs) * share,
        "unrolled": (lhs + rhs) * share * (depth - 1),
        # Where K is not contiguous, a fragment is read element by element.
        "gathered": (lhs * case.lhs_transposed + rhs * (not case.rhs_transposed)) * depth * share,
        "prefetch": copied * share * is_prefetched,
        "padding": copied * share * plan.padded,
    }


def estimate(case: Case, plan: Plan) -> Estimate:
    weights: Registers = case.rules.registers
    parts = {
        name: round(getattr(weights, name) * count) for name, count in terms(case, plan).items()
    }
    if (
        case.problem.accumulates
        and has_ragged_result(case, plan)
        and not (plan.convert_acc_gemm or plan.promote_result)
    ):
        m, n, _ = plan.schedule.tile  # every thread pads the whole tile of the old result
        parts["padded result"] = m * n
    threads = plan.schedule.subgroups * case.target.subgroup_size
    budget = register_budget(case.target, case.rules.register_file, threads) * weights.calibrated
    return Estimate(parts, sum(parts.values()), budget)
