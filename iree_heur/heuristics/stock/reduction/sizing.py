"""IREE's steps for a reduction."""

from math import gcd

from iree_heur.heuristics.stock.quirks import simt as quirks
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan, Spread
from iree_heur.heuristics.stock.reduction.fusion import Member
from iree_heur.model.problem import DYNAMIC, Sizes, ceil_div


def thread_loads(case: ReductionCase) -> int:
    """The widest load that still leaves whole subgroups something to do.

    IREE: `setReductionConfig`, ReductionConfigUtils.cpp
    """
    loads = case.load_bits // case.bits
    if case.is_static and case.is_aligned:
        while loads > 1 and case.length // loads % case.target.subgroup_size:
            loads //= 2
    return loads


def saturating_rows(case: ReductionCase) -> float:
    """With more rows than this, a subgroup for each keeps every SIMD busy."""
    target, assumed = case.target, case.rules.assumed
    units = target.chip.compute_units if target.chip else assumed.compute_units
    return case.rules.saturating_rows * units * (target.simds or assumed.simds)


def workgroup_size(case: ReductionCase, loads: int) -> int:
    """A thread for each load of a row; fewer where other rows are there to fill the chip.

    IREE: `setReductionConfig`, ReductionConfigUtils.cpp
    """
    subgroup, rows, length = case.target.subgroup_size, case.rows, case.length
    most = subgroup if rows > saturating_rows(case) else case.target.max_threads
    if not length:
        return quirks.THREADS_FOR_NOTHING
    if case.is_aligned:
        threads = max(length // loads, 1)
        threads = threads if threads <= most else gcd(threads, most)
    else:
        threads = min(threads_with_a_mask(case, loads), most)
    while (
        rows > case.rules.many_rows
        and threads > 1
        and threads // 2 % subgroup == 0
        and length // (threads * loads) < case.rules.loads_per_thread
    ):
        threads, rows = threads // 2, rows // 2
    return threads


def threads_with_a_mask(case: ReductionCase, loads: int) -> int:
    """As many as the root's shared loop has work for."""
    subgroup, length = case.target.subgroup_size, case.root_member.past_a_unit_loop().length
    whole = Spread(loads, subgroup, subgroups=ceil_div(length, loads * subgroup))
    step = _in_two_steps(whole, length) if len(case.root.reductions) > 1 else whole
    return min(step.subgroups * subgroup, case.target.max_threads)


def tiled_rows(case: ReductionCase) -> Sizes:
    """The root's loops along which a matvec's workgroup may take several rows.

    IREE: `isMatmulLike`, ReductionConfigUtils.cpp
    """
    sizes = []
    for member in case.members:
        op = member.op
        if op.contraction and DYNAMIC not in op.bounds:
            first = [loop for loop in op.parallel if op.bounds[loop] != 1][:1]
            sizes += [row for loop in first if (row := member.rows[loop]) is not None]
    return tuple(dict.fromkeys(sizes))


def workgroup_tile(case: ReductionCase, threads: int) -> Sizes:
    """One row, or as many of a matvec as can share its loads of the vector.

    IREE: `getVectorDistributeReductionConfig`, ReductionConfigUtils.cpp
    """
    root = case.root
    tile = [int(loop not in root.reductions) for loop in range(len(root.bounds))]
    if case.target.arch.startswith("gfx") or case.rules.tile_rows_on_nvidia:
        limit = threads // case.rules.threads_per_row
        for loop in tiled_rows(case):
            bound = root.bounds[loop]
            while 2 * tile[loop] < limit and bound and bound % (2 * tile[loop]) == 0:
                tile[loop] *= 2
    return tuple(tile)


def _in_two_steps(spread: Spread, length: int) -> Spread:
    """IREE cannot distribute a lone masked step inside another reduced loop."""
    for field in ("subgroups", "loads", "lanes"):
        while spread.step > length and (count := getattr(spread, field)) > 1:
            spread = spread._replace(**{field: count // 2})
    return spread


def spread(case: ReductionCase, plan: ReductionPlan, member: Member) -> Spread:
    """The longest step that divides the op's loop, on as many lanes as it has work for.

    IREE: `getVectorDistributeReductionConfig`, ReductionConfigUtils.cpp
    """
    subgroup, length = case.target.subgroup_size, case.or_assumed(member.length)
    if plan.one_lane:
        return Spread(loads=1, lanes=1, subgroups=1)
    if not (plan.threads or length):
        return Spread(loads=plan.loads, lanes=subgroup, subgroups=1)
    if plan.masked:
        subgroups = min(plan.threads // subgroup, ceil_div(length, plan.loads * subgroup))
        masked = Spread(loads=plan.loads, lanes=subgroup, subgroups=subgroups)
        return _in_two_steps(masked, length) if len(member.op.reductions) > 1 else masked
    loads = plan.loads
    while length % loads:
        loads //= 2
    threads = gcd(plan.threads * loads, length) // loads
    lanes = gcd(threads, subgroup)
    return Spread(loads=loads, lanes=lanes, subgroups=threads // lanes)
