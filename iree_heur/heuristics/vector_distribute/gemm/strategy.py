"""The strategy for a matmul or a convolution with MMA on VectorDistribute. Nothing is padded."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import partial
from math import prod

from iree_heur.heuristics.figures import spell_sizes, workgroups_event
from iree_heur.heuristics.iree_quirks import miscompiles
from iree_heur.heuristics.iree_quirks import vector_distribute as quirks
from iree_heur.heuristics.mma.intrinsics import can_widen
from iree_heur.heuristics.mma.schedule import Schedule, copies_evenly, divides, fit
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import Fault, NotApplicable, Remark, Strategy
from iree_heur.heuristics.vector_distribute import tiling
from iree_heur.heuristics.vector_distribute.gemm.case import Gemm, convolution_case, matmul_case
from iree_heur.heuristics.vector_distribute.gemm.fusion import fused_roles
from iree_heur.heuristics.vector_distribute.gemm.steps import NAMESPACE, Plan
from iree_heur.heuristics.vector_distribute.planned import Planned
from iree_heur.heuristics.vector_distribute.tiling import TileSeeds
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.lowering import Value, gpu_lowering_config, pipeline_options, translation_info
from iree_heur.model.problem import Problem, Sizes, bit_width
from iree_heur.model.target import Intrinsic
from iree_heur.model.trace import Event, Trace
from iree_heur.support.errors import Declined


class DistributedGemm(Strategy[Gemm, Plan, Planned[Plan]]):
    name = "vector_distribute"
    namespace = NAMESPACE

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Gemm | None:
        op = dispatch.graph.root_op
        roles = op and (op.contraction or fused_roles(op))
        if op is None or not (roles or op.convolution):
            return None
        tiling.require_pipeline(setting)
        if 0 in op.bounds:
            raise NotApplicable("a dimension has size zero")
        if not setting.target.intrinsics:
            raise NotApplicable(
                f"{setting.target.name} has no matrix instructions that IREE can use"
            )
        if op.convolution:
            case = convolution_case(op, op.convolution, setting, trace)
        else:
            assert roles is not None
            case = matmul_case(op, roles, setting, trace)
        if isinstance(dispatch.problem, Problem):
            case.problem = case.problem._replace(departure=dispatch.problem.departure)
        miscompiles.require_plain_arithmetic(case.problem, setting)
        return case

    def plan(self, case: Gemm, trace: Trace) -> Plan:
        setting, steps = case.setting, case.setting.steps(NAMESPACE)
        order = steps.order_intrinsics(case)
        if not order:
            lhs, rhs, acc = case.types[:3]
            raise NotApplicable(
                f"{case.target.name} has no intrinsic for {lhs} by {rhs} into {acc}"
            )
        usable = [each for each in order if _divides_shape(case, each)]
        if not usable:
            raise NotApplicable("no intrinsic divides the shape, and VectorDistribute does not pad")
        trace.note("gemm", partial(_describe, case))
        kind = trace.step("size_class", steps.size_class(case))
        trace.note("class", kind, **{"class": kind})
        seeds = trace.step("seeds", steps.seeds(case, kind))
        listed = setting.table(NAMESPACE).seeds[kind]
        trace.note("seeds", tiling.seeds_text(setting, seeds, listed, self.name, "seeds", kind))
        stages = case.options.prefetch_num_stages
        plan = Plan(
            schedule=_first_fit(case, usable, seeds),
            prefetch_stages=setting.table(NAMESPACE).prefetch_stages if stages is None else stages,
        )
        refined = steps.refine(case, plan)
        trace.step("refine", None if refined == plan else refined)
        return refined

    def lower(self, case: Gemm, plan: Plan) -> Planned[Plan]:
        schedule, static, rank = plan.schedule, case.static, len(case.bounds)
        workgroup, depth = _workgroup_tile(case, schedule), schedule.tile[2]
        subgroups = tiling.by_loop(
            rank, (static.m, schedule.m_subgroups), (static.n, schedule.n_subgroups), default=1
        )
        entries: dict[str, Value] = {
            "mma_kind": schedule.intrinsic.attribute,
            "workgroup": workgroup,
            "reduction": tiling.by_loop(rank, tiling.ones(case.loops.k), (static.k, (depth,))),
            "subgroup_basis": (subgroups, range(rank)),
            **tiling.promotion(*range(case.products + 1)),
        }
        if case.is_convolution:
            del entries["promotion_types"]
        lanes = case.target.subgroup_size
        options = pipeline_options(plan.prefetch_stages, pad_shared_rows=True, igemm=False)
        sizes = spell_sizes((*filter(None, workgroup), depth))
        split = f"{schedule.m_subgroups[0]}x{schedule.n_subgroups[0]}sg"
        return Planned(
            plan=plan,
            summary=f"{sizes} {schedule.intrinsic} {split} vector-distribute",
            translation=translation_info(
                "VectorDistribute",
                (schedule.subgroups * lanes, 1, 1),
                lanes,
                {"gpu_pipeline_options": options},
            ),
            root_config=gpu_lowering_config(entries),
        )

    def verify(self, case: Gemm, config: Planned[Plan]) -> str | None:
        schedule, target = config.plan.schedule, case.target
        intrinsic = schedule.intrinsic
        if intrinsic not in target.intrinsics or intrinsic.batch or intrinsic.sparse_unroll:
            return f"{target.name} has no intrinsic {intrinsic} for VectorDistribute"
        if not can_widen(intrinsic, case.types[:3]):
            return f"{intrinsic} does not take {', '.join(case.types[:3])}"
        if (threads := schedule.subgroups * target.subgroup_size) > target.max_threads:
            return f"{threads} threads exceed {target.name}'s {target.max_threads}"
        if config.plan.prefetch_stages < 0:
            return "prefetch_stages is negative"
        broken = _violation(case, schedule)
        return broken and f"at {schedule.describe()}, {broken}"

    def neighbours(self, case: Gemm, plan: Plan) -> list[Plan]:
        """The nearest first."""

        def distance(other: Plan) -> tuple[float, int]:
            return tiling.distance(plan.schedule, other.schedule), -prod(other.schedule.tile)

        return sorted(_alternatives(case, plan), key=distance)

    def fallbacks(self, case: Gemm, plan: Plan) -> Iterable[Plan]:
        return sorted(
            self.neighbours(case, plan),
            key=lambda other: tiling.holds_more(other.schedule, plan.schedule),
        )

    def story(self, case: Gemm, config: Planned[Plan], trace: Trace) -> Iterator[Event]:
        yield from trace.events
        schedule = config.plan.schedule
        if trace.outcomes["refine", ""]:
            yield Event("refined", f"{schedule.describe()}, with {schedule.intrinsic}")
        yield tiling.shared_event(case.setting, _shared_bytes(case, schedule))
        yield workgroups_event(case.setting, case.bounds, _workgroup_tile(case, schedule))

    def faults(self, case: Gemm, config: Planned[Plan]) -> Iterator[Fault]:
        return miscompiles.wrong_results(case.problem)

    def remark(self, case: Gemm, plan: Plan) -> Remark:
        return Remark(operand=None, shared_bytes=_shared_bytes(case, plan.schedule))


def _describe(case: Gemm) -> str:
    m, n, k = (spell_sizes(case.sizes(role)) for role in case.static[:3])
    fused = f", for {case.products} products of one LHS" if case.products > 1 else ""
    return f"M {m}, N {n}, K {k}{fused}"


def _divides_shape(case: Gemm, intrinsic: Intrinsic) -> bool:
    return not (case.m[0] % intrinsic.m or case.n[0] % intrinsic.n or case.k[0] % intrinsic.k)


def _first_fit(case: Gemm, usable: list[Intrinsic], seeds: TileSeeds) -> Schedule:
    """The best intrinsic for the result's own type, or else the best of all."""
    if exact := [each for each in usable if each.types[2] == case.types.acc]:
        try:
            return _fitted(case, exact[0], seeds, widening=False)
        except NotApplicable as refusal:
            case.trace.note("retry", str(refusal))
    return _fitted(case, usable[0], seeds, widening=True)


def _fitted(case: Gemm, intrinsic: Intrinsic, seeds: TileSeeds, widening: bool) -> Schedule:
    steps, trace = case.setting.steps(NAMESPACE), case.trace
    trace.step("order_intrinsics", intrinsic)
    wider = "" if intrinsic.types[2] == case.types.acc else f", wider than {case.types.acc}"
    trace.note("intrinsic", f"{intrinsic}{wider}")
    start = trace.step("distribute", steps.distribute(case, intrinsic, seeds))
    trace.note("tile", start.describe)
    seen = copy(case)
    if not quirks.sees_transposes(widening, case.is_convolution):
        seen.lhs_transposed = seen.rhs_transposed = False
    schedule, reasons = fit(start, partial(_misfit, seen), partial(steps.shrink, case))
    if reasons:
        trace.note("shrink", f"to {schedule.describe()}, since any larger, {reasons[-1]}")
    return trace.step("shrink", schedule)


def _workgroup_tile(case: Gemm, schedule: Schedule) -> Sizes:
    loops, static = case.loops, case.static
    outer = tiling.ones(loops.batch + loops.m + loops.n)
    return tiling.by_loop(len(case.bounds), outer, (static.m + static.n, schedule.tile[:2]))


def _shared_bytes(case: Gemm, schedule: Schedule) -> int:
    m, n, k = schedule.tile
    return (m * bit_width(case.types.lhs) + case.products * n * bit_width(case.types.rhs)) * k // 8


def _violation(case: Gemm, schedule: Schedule) -> str | None:
    if _shared_bytes(case, schedule) > case.target.shared_bytes:
        return "it overflows shared memory"
    return None if divides(case, schedule) else "it does not divide the shape"


def _misfit(case: Gemm, schedule: Schedule) -> str | None:
    if why := _violation(case, schedule):
        return why
    return None if copies_evenly(case, schedule) else "its rows cannot be shared among the threads"


def _alternatives(case: Gemm, plan: Plan) -> Iterator[Plan]:
    """What the policy's steps make of other seeds and intrinsics."""
    case = copy(case)
    case.trace, case.is_searching = Trace(), True
    steps = case.setting.steps(NAMESPACE)
    for intrinsic in filter(partial(_divides_shape, case), steps.order_intrinsics(case)):
        starts = {steps.distribute(case, intrinsic, seeds): seeds for seeds in tiling.seed_grid()}
        for seeds in starts.values():
            try:
                schedule = _fitted(case, intrinsic, seeds, widening=True)
                yield steps.refine(case, plan._replace(schedule=schedule))
            except (NotApplicable, Declined):
                continue
