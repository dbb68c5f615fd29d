"""Each thread computes results of its own. IREE tries this at several places in its order."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable, Strategy
from iree_heur.heuristics.tile_and_fuse.elementwise import mend, search, wording
from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan, read_case
from iree_heur.heuristics.tile_and_fuse.elementwise.config import Config
from iree_heur.heuristics.tile_and_fuse.elementwise.steps import NAMESPACE
from iree_heur.heuristics.vector_distribute import reduction
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.graph import GENERIC, MAP_STORE, PACK, Op
from iree_heur.model.options import Options
from iree_heur.model.problem import extent
from iree_heur.model.trace import Event, Trace

_SHARING = reduction.Reduction()
AnyConfig = Config | reduction.Config


class Shared(NamedTuple):
    """A candidate in which the threads share each row after all."""

    case: reduction.Case
    plan: reduction.Plan


class PerThread(Strategy[Case, Plan | Shared, AnyConfig]):
    namespace = NAMESPACE

    @abstractmethod
    def takes(self, root: Op, options: Options) -> bool:
        """Whether IREE tries it on such an op at this place in its order."""

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case | None:
        root = dispatch.graph.root_op
        if root is None or not self.takes(root, setting.options):
            return None
        return read_case(dispatch.graph, root, setting, setting.table(NAMESPACE))

    def plan(self, case: Case, trace: Trace) -> Plan | Shared:
        start = len(trace.events)
        plan = self._own_rows(case, trace)
        if why := mend.unstepped_row(case):
            with suppress(NotApplicable):
                shared = _shared_case(case)
                trace.forget(start)
                trace.mend("unstepped_row", why)
                return Shared(shared, reduction.on_one_lane(shared))
        reasons = {"whole_rows": mend.whole_rows(case, plan), "narrow_sums": mend.narrow_sums(case)}
        for rule, why in reasons.items():
            if why:
                with suppress(NotApplicable):
                    shared = _shared_case(case)
                    trace.forget(start)
                    trace.mend(rule, why)
                    return Shared(shared, _SHARING.plan(shared, trace))
        return plan

    def _own_rows(self, case: Case, trace: Trace) -> Plan:
        steps = case.setting.steps(NAMESPACE)
        trace.note("per thread", partial(wording.shape, case), lowering=self.name)
        threads = trace.step("workgroup_size", steps.workgroup_size(case))
        trace.note("threads", partial(wording.threads, case, threads))
        width = trace.step("vector_width", steps.vector_width(case, threads))
        trace.note("vectors", partial(wording.vector, case, threads, width))
        tiling = trace.step("distribute", steps.distribute(case, threads, width))
        walk = trace.step("reduction_tile", tuple(steps.reduction_tile(case, tiling)))
        plan = mend.in_whole_words(case, Plan(*tiling, reduction=walk), trace)
        return trace.step("refine", steps.refine(case, plan))

    def lower(self, case: Case, plan: Plan | Shared) -> AnyConfig:
        if isinstance(plan, Shared):
            return _SHARING.lower(*plan)
        return Config(
            threads=plan.threads,
            subgroup_size=case.target.subgroup_size,
            workgroup=tuple(plan.workgroup),
            thread=tuple(plan.thread),
            reduction=tuple(plan.reduction),
            promote_operands=(0, 1) if _reuses_both_operands(case.root) else (),
        )

    def verify(self, case: Case, config: AnyConfig) -> str | None:
        if isinstance(config, Config):
            return next(_violations(case, config), None)
        return _SHARING.verify(_shared_case(case), config)

    def neighbours(self, case: Case, plan: Plan | Shared) -> Iterator[Plan | Shared]:
        if isinstance(plan, Shared):
            yield from (plan._replace(plan=each) for each in _SHARING.neighbours(*plan))
        else:
            yield from _shared_plans(case)
            yield from search.nearest_first(case, plan)

    def fallbacks(self, case: Case, plan: Plan | Shared) -> Iterator[Plan | Shared]:
        if isinstance(plan, Shared):
            yield from (plan._replace(plan=each) for each in _SHARING.fallbacks(*plan))
        else:
            yield from _shared_plans(case)
            yield from search.retreat(case, plan)

    def story(self, case: Case, config: AnyConfig, trace: Trace) -> Iterable[Event]:
        if isinstance(config, Config):
            return [*trace.events, *wording.figures(case, config)]
        return _SHARING.story(_shared_case(case), config, trace)


def _is_tileable(op: Op) -> bool:
    return op.is_linalg or op.name in (PACK, MAP_STORE)


class Forced(PerThread):
    name = "forced_elementwise"

    def takes(self, root: Op, options: Options) -> bool:
        return options.test_tile_and_fuse_vectorize and _is_tileable(root)


class OuterReduction(PerThread):
    """Neighbouring threads load neighbouring elements if an input's outermost axis is reduced."""

    name = "outer_reduction"

    def takes(self, root: Op, options: Options) -> bool:
        if not (options.outer_reduction_tile_and_fuse and root.is_linalg and root.reductions):
            return False
        whole = (each for each in root.inputs if root.is_permutation(each))
        return any(each.loops[0] in root.reductions for each in whole)


class Generic(PerThread):
    name = "elementwise"

    def takes(self, root: Op, options: Options) -> bool:
        return root.name == GENERIC


class ArgCompare(PerThread):
    name = "arg_compare"

    def takes(self, root: Op, options: Options) -> bool:
        return root.name == reduction.ARG_COMPARE


class Other(PerThread):
    """Named ops, packs and stores through a map."""

    name = "other_elementwise"

    def takes(self, root: Op, options: Options) -> bool:
        return _is_tileable(root) and root.name != GENERIC and not options.vectorize_pipeline


def _reuses_both_operands(op: Op) -> bool:
    roles = op.contraction
    if roles is None or not roles.k:
        return False
    return extent(op.bounds, roles.m) != 1 and extent(op.bounds, roles.n) != 1


def _shared_case(case: Case) -> reduction.Case:
    shared = reduction.read_case(case.graph, case.setting)
    if shared is None:
        raise NotApplicable("nothing is reduced")
    return shared


def _shared_plans(case: Case) -> Iterator[Shared]:
    """IREE leaves a reduction to single threads where it would have to mask its last step."""
    try:
        shared = _shared_case(case)
    except NotApplicable:
        return
    if case.root.name == reduction.ARG_COMPARE:
        yield Shared(shared, reduction.on_one_lane(shared))
    else:
        yield Shared(shared, _SHARING.plan(shared, Trace()))


def _violations(case: Case, config: Config) -> Iterator[str]:
    rank, most = len(case.bounds), case.target.max_threads
    if config.threads > most:
        yield f"{config.threads} threads are more than a workgroup's {most}"
    if {len(config.workgroup), len(config.thread), len(config.reduction)} != {rank}:
        yield f"each tile needs one size for each of the {rank} loops"
    if case.root.name == reduction.ARG_COMPARE and any(config.reduction):
        yield "on TileAndFuse, an arg_compare in steps gives the index within the step"
    for loop, (tile, own) in enumerate(zip(config.workgroup, config.thread, strict=True)):
        if loop not in case.loops and (tile or own):
            yield f"loop {loop} cannot be divided among threads"
        if loop in case.loops and not (tile and own and tile % own == 0):
            yield f"loop {loop} has a tile of {tile}, which is no multiple of a thread's {own}"
        if loop in case.loops and config.reduction[loop]:
            yield f"loop {loop} is divided among threads, so it takes no reduction step"
        if tile % case.multiples[loop]:
            yield f"a packing needs the tile of loop {loop} in multiples of {case.multiples[loop]}"
