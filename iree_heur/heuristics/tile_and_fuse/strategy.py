"""What the strategies with an MMA intrinsic share. They differ in the GEMM that they see."""

from collections.abc import Iterable, Iterator

from iree_heur.heuristics.iree_quirks import miscompiles
from iree_heur.heuristics.iree_quirks import tile_and_fuse as quirks
from iree_heur.heuristics.mma.case import Case, static_loops
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import Fault, NotApplicable, Remark, Strategy
from iree_heur.heuristics.tile_and_fuse import figures, fusion, legality, mend, planning, search
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.heuristics.tile_and_fuse.steps import NAMESPACE
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.problem import Problem, Types, bit_width
from iree_heur.model.trace import Event, Trace


class WithMma(Strategy[Case, Plan, Config]):
    namespace = NAMESPACE

    def plan(self, case: Case, trace: Trace) -> Plan:
        case.steps = case.setting.steps(NAMESPACE)
        return planning.plan(case, case.steps)

    def lower(self, case: Case, plan: Plan) -> Config:
        return case.steps.assemble(case, plan)

    def verify(self, case: Case, config: Config) -> str | None:
        return legality.violation(case, config)

    def corrected(self, case: Case, plan: Plan, trace: Trace) -> Plan:
        return mend.with_sparse_step_counted(case, plan)

    def neighbours(self, case: Case, plan: Plan) -> Iterable[Plan]:
        return search.ranked(case, plan)

    def fallbacks(self, case: Case, plan: Plan) -> Iterable[Plan]:
        return search.retreat(case, plan)

    def story(self, case: Case, config: Config, trace: Trace) -> Iterable[Event]:
        return figures.story(case, config)

    def faults(self, case: Case, config: Config) -> Iterator[Fault]:
        intrinsic = config.intrinsic
        blocks = intrinsic is not None and miscompiles.misplaces_blocks(case.static, intrinsic)
        yield from miscompiles.wrong_results(case.problem, config.igemm, blocks)
        if miscompiles.races_for_result(config.promote_operands) and fusion.stores_init(case):
            yield Fault("miscompiles", f"stock IREE miscompiles this config: {miscompiles.RACE}")
        if quirks.dies_looking_for_swizzle(case.target, config):
            why = "as it looks for the DMA swizzle of a sparse intrinsic"
            yield Fault("crashes", f"stock IREE {case.target.release} dies of SIGFPE here, {why}")

    def remark(self, case: Case, plan: Plan) -> Remark:
        conv = case.problem.conv
        lhs = int(bool(conv and conv.filter_is_lhs))
        return Remark(None if case.is_direct else lhs, case.fitted_bytes)


def require_mma(problem: Problem, setting: Setting) -> None:
    types = problem.types
    if 0 in problem.bounds:
        raise NotApplicable("a dimension has size zero")
    if not setting.target.intrinsics:
        raise NotApplicable(f"{setting.target.name} has no matrix instructions that IREE can use")
    if problem.conv and not problem.conv.out_channels:
        raise NotApplicable("no output channels: a depthwise convolution or a pooling")
    if types.lhs != types.rhs:
        raise NotApplicable(f"the operands differ in type ({types.lhs}, {types.rhs})")
    if not bit_width(types.lhs):
        raise NotApplicable(f"no intrinsic takes {types.lhs}")
    miscompiles.require_plain_arithmetic(problem, setting)
    miscompiles.require_placed_scales(problem, setting)


def gemm_case(dispatch: Dispatch, problem: Problem, setting: Setting, trace: Trace) -> Case:
    """A matmul, or a convolution's implicit GEMM."""
    loops, bounds, types = problem.loops, problem.gemm_bounds, problem.types
    assert loops is not None
    if problem.conv and problem.conv.filter_is_lhs:
        types = Types(lhs=types.rhs, rhs=types.lhs, acc=types.acc)
    static = static_loops(loops, bounds)
    return Case(
        problem=problem,
        setting=setting,
        trace=trace,
        lowering="igemm" if problem.conv else "matmul",
        types=types,
        bounds=bounds,
        loops=loops,
        static=static,
        lhs_transposed=static.k[-1] != loops.lhs_inner,
        rhs_transposed=static.n[-1] != loops.rhs_inner,
        fused=dispatch if dispatch.is_fused else None,
    )
