"""Runs a policy's steps on a GEMM, from its sizes to a plan."""

from functools import partial
from typing import NamedTuple

from iree_heur.heuristics.iree_quirks.miscompiles import MISPLACED_BLOCKS
from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.intrinsics import objection
from iree_heur.heuristics.mma.schedule import Schedule, misfit, shared_bytes
from iree_heur.heuristics.rules import Seeds
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse import wording
from iree_heur.heuristics.tile_and_fuse.chip_choice import typical_chip
from iree_heur.heuristics.tile_and_fuse.plan import Plan, buffer_count, describe_tile
from iree_heur.heuristics.tile_and_fuse.steps import Steps
from iree_heur.model.target import Intrinsic

_MAX_SHRINKS = 4096


def plan(case: Case, steps: Steps) -> Plan:
    trace, unpadded = case.trace, case.m + case.n
    case.m, case.n = steps.pad_sizes(case, case.m), steps.pad_sizes(case, case.n)
    rounded_up = trace.step("pad_sizes", case.m + case.n) != unpadded
    trace.note(case.lowering.removesuffix("_conv"), partial(wording.sizes, case))
    case.chip = steps.choose_chip(case)
    # Two targets differ in their chips, but no step is to blame for that.
    trace.step("choose_chip", "its own" if case.chip == case.target.chip else case.chip)
    start = len(trace.events)
    sized = _sized(case, steps, rounded_up)
    if instead := typical_chip(case, sized):
        del trace.events[start:]
        case.chip, why = instead
        trace.mend("idle_share", why)
        sized = _sized(case, steps, rounded_up)
    refined = steps.refine(case, sized)
    trace.step("refine", None if refined == sized else refined)
    return refined


def _sized(case: Case, steps: Steps, rounded_up: bool) -> Plan:
    trace = case.trace
    size = case.size_class = trace.step("size_class", steps.size_class(case))
    trace.note("class", size, **{"class": size})
    seeds = trace.step("seeds", steps.seeds(case, size))
    trace.note("seeds", partial(wording.seeds, case, size, seeds))
    no_dma = steps.dma_for_problem(case)
    intrinsics = steps.order_intrinsics(case, size)
    if not intrinsics:
        lhs, _, acc = case.types[:3]
        raise NotApplicable(f"{case.target.name} has no intrinsic for {lhs} into {acc}")

    stages = prefetch_stages(case)
    fitting = _Fitting(case, steps, seeds, intrinsics, buffer_count(not no_dma, stages))
    try:
        schedule, padded = fitting.schedule(aligned=True), rounded_up
    except NotApplicable as refusal:
        if not case.is_static:
            raise NotApplicable(f"{refusal}, and a dynamic shape cannot be padded") from None
        schedule, padded = fitting.schedule(aligned=False), True

    no_dma = no_dma or steps.dma_for_tile(case, schedule, stages)
    trace.note("DMA", f"no: {no_dma}" if no_dma else "yes")
    converts = schedule.intrinsic.name.startswith(case.rules.pipeline.convert_acc_gemm)
    return Plan(
        schedule=schedule,
        padded=padded,
        dma=trace.step("dma", not no_dma),
        prefetch_stages=stages,
        convert_acc_gemm=converts and not case.is_direct,
    )


def prefetch_stages(case: Case) -> int:
    if case.options.prefetch_num_stages is not None:
        return case.options.prefetch_num_stages
    rules = case.rules.pipeline
    return rules.direct_conv_prefetch_stages if case.is_direct else rules.prefetch_stages


class _Fitting(NamedTuple):
    case: Case
    steps: Steps
    seeds: Seeds
    intrinsics: tuple[Intrinsic, ...]
    buffers: int

    def schedule(self, aligned: bool) -> Schedule:
        case, steps, trace = self.case, self.steps, self.case.trace
        intrinsic = self._first_usable(aligned)
        seeds = steps.adjust_seeds(case, case.size_class, intrinsic, self.seeds)
        trace.step("adjust_seeds", seeds)
        start = trace.step("distribute", steps.distribute(case, intrinsic, seeds))
        trace.note("tile", partial(describe_tile, case, start))
        trace.step("dma", self.buffers > 1, part="buffers")  # from here on they tell
        return trace.step("shrink", self._shrunk(start, aligned))

    def _first_usable(self, aligned: bool) -> Intrinsic:
        """No other is tried, even if no tile of this one fits: so it is in IREE."""
        case, rejected, chosen = self.case, {}, None
        for intrinsic in self.intrinsics:
            if (why := objection(case, intrinsic, aligned)) is None:
                chosen = intrinsic
                break
            rejected[intrinsic.name] = why
        case.trace.step("order_intrinsics", chosen)
        say = partial(wording.intrinsics, case, self.intrinsics, chosen, rejected, aligned)
        case.trace.note("intrinsic", say)
        is_ours = MISPLACED_BLOCKS in rejected.values()
        if chosen is None:
            why = MISPLACED_BLOCKS if is_ours else next(iter(rejected.values()))
            raise NotApplicable(f"no intrinsic serves: {why}", "block_order" if is_ours else "")
        if is_ours:
            case.trace.mend("block_order", MISPLACED_BLOCKS)
        return chosen

    def _shrunk(self, schedule: Schedule, aligned: bool) -> Schedule:
        case, reasons = self.case, []
        while why := misfit(case, schedule, aligned, self.buffers):
            reasons.append(why)
            smaller = self.steps.shrink(case, schedule)
            if smaller is None:
                raise NotApplicable(f"no tile fits: even at {schedule.describe()}, {why}")
            if len(reasons) > _MAX_SHRINKS:
                raise ValueError("shrink never reaches a smaller schedule")
            schedule = smaller
        if reasons:
            case.trace.note("shrink", partial(wording.shrinking, case, schedule, reasons))
        case.fitted_bytes = shared_bytes(case, schedule, self.buffers)
        return schedule
