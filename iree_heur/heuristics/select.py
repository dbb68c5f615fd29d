"""Runs a policy's steps on a problem."""

from typing import NamedTuple

from iree_heur.heuristics.mma.case import Case, Lowering, Setting, Step, make_case
from iree_heur.heuristics.mma.intrinsics import objection
from iree_heur.heuristics.mma.schedule import Schedule, misfit, shared_bytes
from iree_heur.heuristics.rules import Seeds, SizeClass
from iree_heur.heuristics.tile_and_fuse.chip_choice import typical_chip
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.legality import violation
from iree_heur.heuristics.tile_and_fuse.mend import with_sparse_step_counted
from iree_heur.heuristics.tile_and_fuse.plan import Plan, buffer_count
from iree_heur.heuristics.tile_and_fuse.steps import Steps
from iree_heur.model.problem import Options, Problem, TiledProblem, bit_width
from iree_heur.model.target import Intrinsic, Target
from iree_heur.policy.loading import Policy, load_policy
from iree_heur.support.errors import Declined, PolicyError

_MAX_SHRINKS = 4096


class Decision(NamedTuple):
    """A config, or the reason why there is none; either way, how it came about."""

    config: Config | None
    reason: str = ""
    trace: tuple[Step, ...] = ()
    case: Case | None = None
    plan: Plan | None = None

    def facts(self, step: str) -> dict[str, object]:
        """What the last run of a step recorded; empty if it did not run."""
        return next((each.facts for each in reversed(self.trace) if each.name == step), {})


class Heuristic:
    """A policy bound to a target and flags, ready to decide many problems."""

    def __init__(self, target: Target, policy: Policy, options: Options | None = None) -> None:
        self.policy = policy
        self.setting = Setting(policy.refit(target), policy.rules(target), options or Options())
        self.target = target
        self._stock: Heuristic | None = None

    @property
    def stock(self) -> "Heuristic":
        """The same target and flags under `upstream`."""
        if self._stock is None:
            self._stock = Heuristic(self.target, load_policy("upstream"), self.setting.options)
        return self._stock

    def decide(self, problem: Problem | TiledProblem) -> Decision:
        if isinstance(problem, TiledProblem):
            return Decision(_data_tiled_config(problem, self.setting))
        trace: list[Step] = []
        reasons = []
        try:
            lowerings = _lowerings(problem, self.setting, trace)
        except Declined as refusal:
            return Decision(None, str(refusal))
        for lowering in lowerings:
            try:
                return self._lower(make_case(problem, self.setting, lowering, trace))
            except Declined as refusal:
                reasons.append(str(refusal))
                trace.append(Step("declined", {"lowering": lowering, "reason": str(refusal)}))
        return Decision(None, "; ".join(dict.fromkeys(reasons)), tuple(trace))

    def _lower(self, case: Case) -> Decision:
        steps = self.policy.steps
        if self.policy.source == "upstream":
            plan = _plan(case, steps)
            return Decision(steps.assemble(case, plan), "", tuple(case.trace), case, plan)
        try:
            plan = _plan(case, steps)
            config = steps.assemble(case, plan)
            broken = self._violation(case, config)
            if broken and plan.schedule.intrinsic.sparse_unroll:
                # IREE's steps overlook the sparse unroll. That must not sink an experiment.
                plan = with_sparse_step_counted(case, plan)
                config = steps.assemble(case, plan)
                broken = self._violation(case, config)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if steps == Steps():
                raise
            # A replaced step returned something of the right type but the wrong form.
            raise PolicyError(
                f"{self.policy.name}: a step's result does not fit {case.problem.describe()}: "
                f"{error}"
            ) from None
        if broken:
            raise PolicyError(
                f"{self.policy.name} chose an illegal config for {case.problem.describe()} "
                f"on {case.target.name}: {broken}"
            )
        return Decision(config, "", tuple(case.trace), case, plan)

    def _violation(self, case: Case, config: Config) -> str | None:
        """IREE's own choice is not the policy's fault."""
        broken = violation(case, config)
        return broken if broken and config != self.stock.decide(case.problem).config else None


def _lowerings(problem: Problem, setting: Setting, trace: list[Step]) -> tuple[Lowering, ...]:
    """The ways to try, in order."""
    types, options = problem.types, setting.options
    if 0 in problem.bounds:
        raise Declined("a dimension has size zero")
    if not setting.target.intrinsics:
        raise Declined(f"{setting.target.name} has no matrix instructions that IREE can use")
    if problem.conv and not problem.conv.out_channels:
        raise Declined("no output channels: a depthwise convolution or a pooling")
    if types.lhs != types.rhs:
        raise Declined(f"the operands differ in type ({types.lhs}, {types.rhs})")
    if not bit_width(types.lhs):
        raise Declined(f"no intrinsic takes {types.lhs}")
    if problem.conv is None:
        if not options.matmul:
            raise Declined("--iree-codegen-llvmgpu-use-tile-and-fuse-matmul=false")
        return ("matmul",)
    if options.direct_conv:
        return ("direct_conv", "igemm") if options.igemm else ("direct_conv",)
    if not options.igemm:
        raise Declined("--iree-codegen-llvmgpu-use-igemm=false")
    if setting.rules.mend.channel_order and problem.conv.misorders_channels:
        why = "its implicit GEMM would mix up the channel loops, so convolve directly"
        trace.append(Step("mend", {"rule": "channel_order", "reason": why}))
        return ("direct_conv", "igemm")
    return ("igemm",)


def _plan(case: Case, steps: Steps) -> Plan:
    if case.is_scaled and case.static.k[-1] not in case.loops.k_block:
        raise Declined("the scale block has no static size")
    unpadded = case.m + case.n
    case.m, case.n = steps.pad_sizes(case, case.m), steps.pad_sizes(case, case.n)
    case.note("shape", lowering=case.lowering, m=case.m, n=case.n, k=case.k, batch=case.batch)
    case.chip, start = steps.choose_chip(case), len(case.trace)
    plan = _sized(case, steps, case.m + case.n != unpadded)
    if instead := typical_chip(case, plan):
        del case.trace[start:]
        case.chip, why = instead
        case.note("mend", rule="idle_share", reason=why)
        plan = _sized(case, steps, case.m + case.n != unpadded)
    return steps.refine(case, plan)


def _sized(case: Case, steps: Steps, rounded_up: bool) -> Plan:
    size = steps.size_class(case)
    case.note("size_class", size_class=size)
    seeds = steps.seeds(case, size)
    case.note("seeds", seeds=seeds)
    no_dma = steps.dma_for_problem(case)
    stages = _prefetch_stages(case)
    intrinsics = steps.order_intrinsics(case, size)
    if not intrinsics:
        types = case.types
        raise Declined(f"{case.target.name} has no intrinsic for {types.lhs} into {types.acc}")

    search = _Search(case, steps, size, seeds, intrinsics, buffer_count(not no_dma, stages))
    try:
        schedule, padded = search.schedule(aligned=True), rounded_up
    except Declined as refusal:
        if not case.is_static:
            raise Declined(f"{refusal}, and a dynamic shape cannot be padded") from None
        schedule, padded = search.schedule(aligned=False), True

    no_dma = no_dma or steps.dma_for_tile(case, schedule, stages)
    case.note("dma", used=not no_dma, reason=no_dma)
    converts = case.lowering != "direct_conv" and schedule.intrinsic.name.startswith(
        case.rules.pipeline.convert_acc_gemm
    )
    return Plan(schedule, padded, not no_dma, stages, converts)


def _prefetch_stages(case: Case) -> int:
    if case.options.prefetch_stages is not None:
        return case.options.prefetch_stages
    rules = case.rules.pipeline
    direct = case.lowering == "direct_conv"
    return rules.direct_conv_prefetch_stages if direct else rules.prefetch_stages


class _Search(NamedTuple):
    case: Case
    steps: Steps
    size: SizeClass
    seeds: Seeds
    intrinsics: tuple[Intrinsic, ...]
    buffers: int

    def schedule(self, aligned: bool) -> Schedule:
        """Only the first usable intrinsic is tried, as in IREE."""
        case, steps = self.case, self.steps
        rejected = {}
        for intrinsic in self.intrinsics:
            if (why := objection(case, intrinsic, aligned)) is None:
                break
            rejected[intrinsic.name] = why
        else:
            case.note("intrinsic", aligned=aligned, chosen=None, rejected=rejected)
            raise Declined(f"no intrinsic serves: {next(iter(rejected.values()))}")
        case.note(
            "intrinsic", aligned=aligned, chosen=intrinsic, rejected=rejected, order=self.intrinsics
        )
        seeds = steps.adjust_seeds(case, self.size, intrinsic, self.seeds)
        start = steps.distribute(case, intrinsic, seeds)
        case.note("distribute", seeds=seeds, schedule=start)
        return self._fit(start, aligned)

    def _fit(self, schedule: Schedule, aligned: bool) -> Schedule:
        case, reasons = self.case, []
        while why := misfit(case, schedule, aligned, self.buffers):
            reasons.append(why)
            smaller = self.steps.shrink(case, schedule)
            if smaller is None:
                raise Declined(f"no tile fits: even at {schedule.describe()}, {why}")
            if len(reasons) > _MAX_SHRINKS:
                raise ValueError("shrink never reaches a smaller schedule")
            schedule = smaller
        used = shared_bytes(case, schedule, self.buffers)
        case.note("fit", schedule=schedule, shrunk_because=reasons, shared_bytes=used)
        return schedule


def _data_tiled_config(problem: TiledProblem, setting: Setting) -> Config:
    """The layout already fixes the tile, so every loop steps by one tile."""
    stages = setting.options.prefetch_stages
    if stages is None:
        stages = setting.rules.pipeline.data_tiled_prefetch_stages
    return Config(
        intrinsic=None,
        workgroup=tuple(int(not reduces) for reduces in problem.reductions),
        subgroup=(),
        reduction=tuple(map(int, problem.reductions)),
        threads=problem.subgroups * problem.subgroup_size,
        subgroup_size=problem.subgroup_size,
        promote_operands=(0, 1),
        prefetch_stages=stages,
        pad_shared_rows=False,
    )
