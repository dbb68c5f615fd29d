"""Rules against configs that fail to compile, spill, or idle the chip. `upstream` has them off."""

from collections.abc import Iterator
from math import prod

from iree_heur.heuristics.mma import distribution
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.rules import Seeds
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse import cost, fusion, legality, neighbours, registers
from iree_heur.heuristics.tile_and_fuse.plan import (
    Plan,
    assemble,
    describe_tile,
    fuses_padded_init,
    pads_accumulator,
    pads_conv_init,
    plan_shared_bytes,
    ragged_loops,
    workgroup_tile,
)
from iree_heur.model.problem import DYNAMIC, Sizes, bit_width, extent

_BUFFER_BYTES = 2**31  # from here on, IREE addresses a buffer with plain pointers
_FEW_TILES = 2
_ALWAYS_UNROLLED = 32  # registers: LLVM indexes so few in place
_MOST_SUBGROUPS = 8  # more would halve each thread's registers again


def mended(case: Case, plan: Plan, fills_chip: bool) -> Plan:
    """`fills_chip` says that a model has weighed the idle compute units already."""
    rules = case.rules.mend
    if not any(rules):
        return plan
    if rules.idle_share and not fills_chip:
        plan = _spread_out(case, plan)
    safe = _without_faults(case, plan, every=False, notes=True)
    return _compilable(case, _within_limits(case, safe, changes_anyway=safe != plan))


def holds_too_much(case: Case, plan: Plan) -> bool:
    return _excess(case, plan) is not None


def made_safe(case: Case, plan: Plan) -> Plan:
    """The plan without the known faults, whatever the policy's switches say."""
    return _without_faults(case, plan, every=True, notes=False)


def safe_alternatives(case: Case, plan: Plan) -> Iterator[Plan]:
    return (made_safe(case, each) for each in neighbours.alternatives(case, plan))


def with_sparse_step_counted(case: Case, plan: Plan) -> Plan:
    found = _sparse_step(case, plan)
    return _noted(case, "sparse_step", plan, *found) if found else plan


def _noted(case: Case, rule: str, before: Plan, after: Plan, why: str) -> Plan:
    if after != before:
        old, new = describe_tile(case, before.schedule), describe_tile(case, after.schedule)
        case.trace.mend(rule, why if old == new else f"{old} becomes {new}: {why}")
    return after


def _without_faults(case: Case, plan: Plan, every: bool, notes: bool) -> Plan:
    for rule, fault in _FAULTS.items():
        if (every or getattr(case.rules.mend, rule)) and (found := fault(case, plan)):
            plan = _noted(case, rule, plan, *found) if notes else found[0]
    return plan


def _ragged_accumulator(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    if not pads_accumulator(case, plan):
        return None
    why = "padding the old result takes scratch or fails, so start from zero and add it afterwards"
    return plan._replace(convert_acc_gemm=True), why


def _huge_accumulator(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    if not case.problem.accumulates or case.target.is_nvidia:
        return None
    outputs = extent(case.bounds, case.loops.batch + case.loops.m + case.loops.n)
    if outputs == DYNAMIC or outputs * bit_width(case.types.acc) // 8 < _BUFFER_BYTES:
        return None
    why = "a result of 2 GiB or more cannot be updated in place, so start from zero and add it"
    return plan._replace(convert_acc_gemm=True), why


def _padded_conv_init(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    if not pads_conv_init(case, plan):
        return None
    why = "padding_conv would pad the old result too, which does not fuse; pad only the GEMM"
    return plan._replace(pad_conv=False), why


def _ragged_init(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    if not _pads_computed_init(case, plan):
        return None
    schedule, allowed = plan.schedule, case.steps.order_intrinsics(case, case.size_class)
    seeds = Seeds(schedule.subgroups, 1, schedule.tile[2] * bit_width(case.types.lhs))
    smallest = (distribution.distribute(case, each, seeds) for each in allowed)
    offers = tuple(filter(fuses_padded_init, smallest))
    offers += tuple(each._replace(k_tiles=(1,) * len(each.k_tiles)) for each in offers)
    if (other := next(_fitting(case, plan, offers), None)) is None:
        return None
    return other, "its padded initial values fuse only with one 16x16 intrinsic a subgroup"


def _promoted(case: Case, plan: Plan, why: str) -> tuple[Plan, str] | None:
    if fusion.stores_init(case):
        return None
    results = prod(filter(None, workgroup_tile(case, plan.schedule)))
    result_bytes = results * bit_width(case.types.acc) // 8
    if plan_shared_bytes(case, plan) + result_bytes > case.target.shared_bytes:
        return None
    return plan._replace(promote_result=True), why


def _pads_computed_init(case: Case, plan: Plan) -> bool:
    if not (case.problem.reads_init and ragged_loops(case, plan)):
        return False
    schedule = plan.schedule
    # Only the tiles along the innermost loops must be single; for a mere broadcast, not even those.
    inner = schedule._replace(m_tiles=schedule.m_tiles[-1:], n_tiles=schedule.n_tiles[-1:])
    if fuses_padded_init(inner) or not fusion.computes_init(case):
        return False
    single = inner._replace(m_tiles=(1,), n_tiles=(1,))
    return not (fusion.only_broadcasts_init(case) and fuses_padded_init(single))


def _compilable(case: Case, plan: Plan) -> Plan:
    """Where no tile gets round a fault, a later strategy must."""
    rules = case.rules.mend
    pads_init = case.problem.reads_init and ragged_loops(case, plan)
    if rules.padded_conv_init and case.is_direct and pads_init:
        why = "it would pad the values that it starts from, which does not compile"
        raise NotApplicable(why, rule="padded_conv_init")
    if rules.stored_init and ragged_loops(case, plan) and fusion.stores_init(case):
        why = "its ragged initial values would pass through the result's buffer, which often fails"
        raise NotApplicable(why, rule="stored_init")
    if rules.ragged_init and _pads_computed_init(case, plan):
        why = f"its padded initial values fuse with no intrinsic of {case.target.name}"
        raise NotApplicable(why, rule="ragged_init")
    return plan


def _ragged_rows(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    """An RDNA4 lane holds eight rows. LLVM unrolls their masked copy only in larger tiles."""
    schedule = plan.schedule
    if not (plan.padded and schedule.intrinsic.name.startswith("WMMAR4")):
        return None
    m, n = case.static.m, case.static.n
    tiles = dict(zip(m + n, schedule.m_tiles + schedule.n_tiles, strict=True))
    ragged = ragged_loops(case, plan).keys()
    if m[-1] not in ragged or prod(tiles.values()) > _FEW_TILES:
        return None
    if m[-1] < n[-1] and not any(tiles[loop] > 1 for loop in ragged - {m[-1], n[-1]}):
        return None
    if fusion.has_epilogue(case):  # which stores its results itself
        return None
    why = "its ragged rows would be copied through scratch, so write them through shared memory"
    return _promoted(case, plan, why)


def _several_groups(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    conv, schedule = case.problem.conv, plan.schedule
    if not (conv and conv.filter_is_lhs and plan.padded) or schedule.intrinsic.batch:
        return None
    if prod(schedule.batch_tiles) == 1:
        return None
    single = schedule._replace(batch_tiles=(1,) * len(schedule.batch_tiles))
    why = "padding several groups in one tile can stall or crash the compiler, so take one"
    return plan._replace(schedule=single), why


def _sparse_step(case: Case, plan: Plan) -> tuple[Plan, str] | None:
    if not (plan.schedule.intrinsic.sparse_unroll and (why := _misfit(case, plan))):
        return None
    while _misfit(case, plan, legality.overflow):
        offers = (*_divided(plan.schedule, "k_tiles"), *_smaller_tiles(plan.schedule))
        offers += _divided(plan.schedule, "batch_tiles")
        if (smaller := next(_fitting(case, plan, offers), None)) is None:
            break
        plan = smaller
    if _misfit(case, plan, legality.ragged):
        shorter = _fitting(case, plan, _divided(plan.schedule, "k_tiles"))
        fitting = (each for each in shorter if not _misfit(case, each))
        plan = next(fitting, plan._replace(padded=True))
    return plan, f"with the sparse unit's longer K step, {why}"


def _misfit(case: Case, plan: Plan, *only: legality.Rule) -> str | None:
    config, rules = assemble(case, plan), only or (legality.overflow, legality.ragged)
    return next(filter(None, (rule(case, config, plan.schedule.intrinsic) for rule in rules)), None)


_FAULTS = {
    "sparse_step": _sparse_step,
    "ragged_accumulator": _ragged_accumulator,
    "huge_accumulator": _huge_accumulator,
    "padded_conv_init": _padded_conv_init,
    "ragged_init": _ragged_init,
    "several_groups": _several_groups,
    "ragged_rows": _ragged_rows,
}


def _spread_out(case: Case, plan: Plan) -> Plan:
    units, start = cost.compute_units(case), plan
    if (
        not case.is_static
        or (before := cost.workgroups(case, plan)) >= units * case.rules.mend.idle_share
    ):
        return plan
    while cost.workgroups(case, plan) < units * case.rules.mend.idle_share:
        smaller = _fitting(case, plan, _smaller_tiles(plan.schedule))
        if (other := next(smaller, None)) is None:
            break
        plan = other
    return _noted(
        case,
        "idle_share",
        start,
        plan,
        f"{before} workgroups leave most of {units} compute units idle",
    )


def _within_limits(case: Case, plan: Plan, changes_anyway: bool) -> Plan:
    start, margin = plan, case.rules.mend.margin
    first = _excess(case, plan, margin if changes_anyway else 1)
    if first is None:
        return plan
    while _excess(case, plan, margin) and (smaller := lighter(case, plan)):
        plan = _without_faults(case, smaller, every=False, notes=False)
    return _noted(case, first[0], start, plan, first[1])


def _excess(case: Case, plan: Plan, margin: float = 1) -> tuple[str, str] | None:
    """The rule by which the plan holds too much, and why."""
    rules, held = case.rules.mend, registers.accumulators(case, plan.schedule)
    if case.target.is_nvidia:
        return None
    is_ragged = bool(ragged_loops(case, plan))
    if 0 < rules.ragged_registers < held and is_ragged:
        return "ragged_registers", f"a ragged result of {held} registers would go through scratch"
    if rules.long_epilogue and held > _ALWAYS_UNROLLED:
        each = fusion.epilogue_instructions(case, plan)
        if held * each > rules.long_epilogue * margin:
            why = f"about {each:.0f} instructions for each of {held} results may not unroll"
            return "long_epilogue", f"{why}, and would then go through scratch"
    if rules.registers:
        found = registers.estimate(case, plan)
        if found.budget and found.total > found.budget * rules.registers * margin:
            return "registers", f"about {found.total} registers, of {found.budget}, risk a spill"
    return None


def lighter(case: Case, plan: Plan) -> Plan | None:
    """One step down: the mildest that is enough, or else the one that saves the most."""
    schedule = plan.schedule
    offers = (*_divided(schedule, "k_tiles"), *more_subgroups(schedule), *_smaller_tiles(schedule))
    weighed = []
    for other in _fitting(case, plan, offers):
        safe = made_safe(case, other)
        if not _excess(case, safe, case.rules.mend.margin):
            return other
        found = registers.estimate(case, safe)
        weighed.append((found.total / (found.budget or 1), other))
    return min(weighed, key=lambda pair: pair[0])[1] if weighed else None


def _fitting(case: Case, plan: Plan, schedules: tuple[Schedule, ...]) -> Iterator[Plan]:
    return filter(None, (neighbours.rescheduled(case, plan, each) for each in schedules))


def _less(counts: Sizes) -> Iterator[tuple[int, int]]:
    """Each count above 1, outermost first: its position and its least factor."""
    for position, count in enumerate(counts):
        if count > 1:
            yield position, next(factor for factor in range(2, count + 1) if count % factor == 0)


def _scaled(schedule: Schedule, field: str, position: int, times: int, over: int) -> Schedule:
    counts = list(getattr(schedule, field))
    counts[position] = counts[position] * times // over
    return schedule._replace(**{field: tuple(counts)})  # type: ignore[arg-type]


def _divided(schedule: Schedule, field: str) -> tuple[Schedule, ...]:
    return tuple(
        _scaled(schedule, field, at, 1, factor) for at, factor in _less(getattr(schedule, field))
    )


def _longer_side_first(schedule: Schedule) -> str:
    return "mn" if prod(schedule.m_tiles) >= prod(schedule.n_tiles) else "nm"


def _smaller_tiles(schedule: Schedule) -> tuple[Schedule, ...]:
    return tuple(
        each
        for side in _longer_side_first(schedule)
        for each in _divided(schedule, f"{side}_tiles")
    )


def more_subgroups(schedule: Schedule) -> tuple[Schedule, ...]:
    """The same workgroup tile, shared among twice the subgroups."""
    return tuple(
        _scaled(_scaled(schedule, f"{side}_tiles", at, 1, 2), f"{side}_subgroups", at, 2, 1)
        for side in _longer_side_first(schedule)
        for at, factor in _less(getattr(schedule, f"{side}_tiles"))
        if factor == 2 and schedule.subgroups <= _MOST_SUBGROUPS // 2
    )
