"""Estimates of the vector registers that a thread needs, with no compiler.

Each kind of kernel holds other things, but all count them, and their budget, in the same way.
"""

from itertools import compress
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from iree_heur.heuristics.context import SelectionContext
from iree_heur.heuristics.estimates import fusion
from iree_heur.heuristics.estimates.occupancy import register_budget
from iree_heur.heuristics.estimates.padding import pads_accumulator, pads_conv_init
from iree_heur.heuristics.stock.mma.case import MmaCase
from iree_heur.heuristics.stock.mma.schedule import Schedule
from iree_heur.heuristics.stock.tile_and_fuse.plan import MmaPlan
from iree_heur.model.problem import bit_width, ceil_div
from iree_heur.model.target import Intrinsic

if TYPE_CHECKING:  # a matmul need not load the other strategies
    from iree_heur.heuristics.stock.attention.case import AttentionCase
    from iree_heur.heuristics.stock.attention.tile import AttentionPlan
    from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan

_REGISTER_BITS = 32
_FIXED_IN_A_LOOP, _MOST_FOR_FRAGMENTS = 16, 48  # of an aligned matmul
_FIXED_IN_A_MATVEC = 24  # what compiled matvecs take besides their rows


def budget(context: SelectionContext, threads: int, waves_per_eu: int = 0) -> int:
    """The most that a thread may use if all of a workgroup's waves are to be resident."""
    file = context.tables.register_file
    resident = register_budget(context.target, file, threads)
    return min(resident, file.per_simd // max(waves_per_eu, 1))


def _fragment(intrinsic: Intrinsic, operand: int, bits: int) -> float:
    """What a lane holds of one operand of one intrinsic."""
    return intrinsic.layouts[operand].per_lane * bits / _REGISTER_BITS


class Estimate(NamedTuple):
    parts: dict[str, int]
    total: int
    budget: int | None  # None where the weights are not calibrated

    @property
    def spills(self) -> bool:
        return self.budget is not None and self.total > self.budget


def terms(case: MmaCase, plan: MmaPlan) -> dict[str, float]:
    """What one thread of a matmul holds, in registers. The policy weighs each."""
    schedule, bits = plan.schedule, bit_width(case.types.lhs)
    per_element, batch = bits / _REGISTER_BITS, _batch(schedule)
    lhs = prod(schedule.m_tiles) * _fragment(schedule.intrinsic, 0, bits)
    rhs = prod(schedule.n_tiles) * _fragment(schedule.intrinsic, 1, bits)
    m, n, k = schedule.tile
    copied = (m + n) * k * batch / (schedule.subgroups * case.target.subgroup_size)  # elements
    depth, has_loop = prod(schedule.k_tiles) * batch, prod(case.k) > k
    lhs_across_k, rhs_across_k = case.lhs_transposed, not case.rhs_transposed
    gathered = ((lhs if lhs_across_k else 0) + (rhs if rhs_across_k else 0)) / per_element
    computed_rows = sum(compress((m, n), fusion.computed_operands(case)))
    prefetches = has_loop and plan.prefetch_stages > 1 and not plan.dma
    carries = prefetches and prod(case.k) > 2 * k  # two steps are a prologue and an epilogue
    is_convolution = case.problem.conv is not None
    return {
        "fixed": 1,
        "accumulators": accumulators(case, schedule),
        "fragments": (lhs + rhs) * min(depth, 2),
        "k_step": (lhs + rhs) * (depth - 1),
        "reused": min(lhs, rhs) * depth if has_loop else 0,
        "transposed": gathered * depth,
        "gathered": gathered,
        "prefetch": copied * per_element if prefetches else 0,
        "depth": depth if carries else 0,
        "depth_across": depth if carries and rhs_across_k and not is_convolution else 0,
        "dma": copied * per_element if plan.dma else 0,
        "padding": copied * per_element if prod(case.k) % k else 0,
        "im2col": copied if is_convolution and (lhs_across_k or rhs_across_k) else 0,
        "computed": copied * computed_rows / (m + n),
    }


def _batch(schedule: Schedule) -> int:
    return prod(schedule.batch_tiles) // (schedule.intrinsic.batch or 1)


def accumulators(case: MmaCase, schedule: Schedule) -> int:
    tiles = prod(schedule.m_tiles) * prod(schedule.n_tiles) * _batch(schedule)
    return int(tiles * _fragment(schedule.intrinsic, -1, bit_width(case.types.acc)))


def available(case: MmaCase, schedule: Schedule, waves_per_eu: int = 0) -> int:
    return budget(case.context, schedule.subgroups * case.target.subgroup_size, waves_per_eu)


def overflows(case: MmaCase, plan: MmaPlan) -> bool:
    """By the estimate, calibrated or not: good enough to rank by."""
    return of_matmul(case, plan).total > available(case, plan.schedule, plan.waves_per_eu)


def of_matmul(case: MmaCase, plan: MmaPlan) -> Estimate:
    weights, schedule = case.rules.registers, plan.schedule
    parts = {name: round(getattr(weights, name) * n) for name, n in terms(case, plan).items()}
    if not weights.calibrated:
        return Estimate(parts, sum(parts.values()), budget=None)
    if _pads_old_result(case, plan):  # each thread then holds the whole tile
        parts["padded old result"] = prod(schedule.tile[:2])
    return Estimate(parts, sum(parts.values()), available(case, schedule, plan.waves_per_eu))


def _pads_old_result(case: MmaCase, plan: MmaPlan) -> bool:
    if not (case.problem.reads_init and plan.padded) or plan.promote_result:
        return False
    in_place = not plan.convert_acc_gemm
    return (in_place and pads_accumulator(case, plan)) or pads_conv_init(case, plan)


def in_k_loop(case: MmaCase, schedule: Schedule, prefetched: int) -> tuple[int, float]:
    """For the latency model, which was fitted with them: those in use, and those that stay live."""
    held = _FIXED_IN_A_LOOP + accumulators(case, schedule) + prefetched
    tiles = (prod(schedule.m_tiles) + prod(schedule.n_tiles)) * prod(schedule.batch_tiles)
    fragments = tiles * _fragment(schedule.intrinsic, 0, bit_width(case.types.lhs))
    in_use = held + min(fragments * prod(schedule.k_tiles), _MOST_FOR_FRAGMENTS)
    return round(in_use), held + fragments


class HeldByAttention(NamedTuple):
    queries: int  # for the whole kernel
    result: int  # likewise
    keys: int  # of one step, as are the rest
    scores: int
    copies: int  # K and V, on their way to shared memory
    values: int  # if they are not promoted, and so are loaded an element at a time
    budget: int

    @property
    def in_a_step(self) -> int:
        return self.queries + self.result + self.keys + self.scores + self.values


def of_attention(case: "AttentionCase", plan: "AttentionPlan") -> HeldByAttention:
    (qk, pv), schedule = plan.chain, plan.schedule
    (m, n, k2), k1 = schedule.tile, prod(case.sizes(case.static.k1))
    rows, threads = m // schedule.subgroups, schedule.subgroups * case.target.subgroup_size

    def whole(intrinsic: Intrinsic, operand: int, bits: int = _REGISTER_BITS) -> int:
        return max(int(_fragment(intrinsic, operand, bits)), 1)

    return HeldByAttention(
        queries=rows * k1 // (qk.m * qk.k) * whole(qk, 0, case.query.bits),
        result=rows * n // (pv.m * pv.n) * whole(pv, 2),
        keys=k2 * k1 // (qk.n * qk.k) * whole(qk, 1, case.key.bits),
        scores=rows * k2 // (qk.m * qk.n) * whole(qk, 2),
        copies=k2 * (k1 * case.key.bits + n * case.value.bits) // (_REGISTER_BITS * threads),
        values=0 if plan.promotes else k2 * n // case.target.subgroup_size,
        budget=budget(case.context, threads),
    )


def of_rows(case: "ReductionCase", plan: "ReductionPlan") -> int:
    """A row has an address, and a register for each element that it loads and no other row does."""
    tiled = {loop for loop, size in enumerate(plan.workgroup) if size > 1}
    unshared = sum(not tiled.isdisjoint(operand.loops) for operand in case.root.inputs)
    elements = plan.loads * unshared * ceil_div(case.root.inits[0].bits, _REGISTER_BITS)
    return prod(filter(None, plan.workgroup)) * (elements + 1) + _FIXED_IN_A_MATVEC
