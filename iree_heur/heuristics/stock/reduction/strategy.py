"""The strategy for a reduction whose rows the threads of a workgroup share."""

from collections.abc import Iterator
from functools import partial

from iree_heur.heuristics.context import SelectionContext
from iree_heur.heuristics.stock.reduction import explain, fusion, stored
from iree_heur.heuristics.stock.reduction.case import (
    ReductionCase,
    ReductionPlan,
    largest_operand_bits,
)
from iree_heur.heuristics.stock.reduction.config import OpTiling, ReductionConfig
from iree_heur.heuristics.stock.reduction.steps import NAMESPACE
from iree_heur.heuristics.strategy import Footprint, NotApplicable, Strategy
from iree_heur.model.config_override import ConfigFields
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.graph import ARG_COMPARE, Graph
from iree_heur.model.problem import DYNAMIC
from iree_heur.model.trace import Event, Trace

_NARROWEST_BITS = 4
_SHUFFLE_BITS = 32  # AMD's backend splits a wider shuffle, and NVIDIA's does not


class Reduction(Strategy[ReductionCase, ReductionPlan, ReductionConfig]):
    """IREE: `setReductionConfig`, ReductionConfigUtils.cpp"""

    name = kind = "reduction"
    namespace = NAMESPACE

    def read(
        self, dispatch: Dispatch, context: SelectionContext, trace: Trace
    ) -> ReductionCase | None:
        return read_case(dispatch.graph, context, trace)

    def match(
        self, dispatch: Dispatch, context: SelectionContext, trace: Trace
    ) -> ReductionCase | None:
        case = self.read(dispatch, context, trace)
        if case and not case.is_aligned:
            lanes = context.target.subgroup_size
            raise NotApplicable(
                f"its length, {case.length}, is no multiple of the subgroup size, {lanes}"
            )
        return case

    def plan(self, case: ReductionCase) -> ReductionPlan:
        steps, trace = case.context.steps(NAMESPACE), case.trace
        trace.note("reduction", partial(explain.shape, case), lowering=self.name)
        loads = trace.step("thread_loads", steps.thread_loads(case))
        trace.note("loads", partial(explain.loads, case, loads))
        threads = trace.step("workgroup_size", steps.workgroup_size(case, loads))
        trace.note("threads", partial(explain.threads, case, loads, threads))
        tile = trace.step("workgroup_tile", tuple(steps.workgroup_tile(case, threads)))
        trace.note("rows", partial(explain.rows, case, threads, tile))
        return ReductionPlan(
            threads=threads, loads=loads, workgroup=tile, masked=not case.is_aligned
        )

    def lower(self, case: ReductionCase, plan: ReductionPlan) -> ReductionConfig:
        """IREE: `populateConfigInfo`, ReductionConfigUtils.cpp"""
        steps = case.context.steps(NAMESPACE)
        root, others = list[OpTiling](), list[OpTiling]()
        for member in case.members_under(plan):
            op = member.op
            spread = steps.spread(case, plan, member)
            sums = plan.running_sums if op.reductions else 1
            tiling = OpTiling(
                position=member.position,
                reduces=bool(op.reductions),
                walked=tuple(loop in member.walked_loops for loop in range(len(op.bounds))),
                loop=member.shared_loop,
                spread=spread,
                step=spread.step * sums if plan.threads else 0,
            )
            (root if op is case.root else others).append(tiling)
        if plan.masked or plan.tiles_stored:  # IREE never selects a masked step
            subgroups = plan.threads // case.target.subgroup_size
            others += stored.tilings(case.graph, [*root, *others], subgroups)
        return ReductionConfig(
            threads=plan.threads,
            subgroup_size=case.target.subgroup_size,
            workgroup=tuple(plan.workgroup),
            root=root[0],
            others=tuple(others),
        )

    def violations(self, case: ReductionCase, config: ReductionConfig) -> Iterator[str]:
        return _violations(case, config)

    def footprint(
        self, case: ReductionCase, plan: ReductionPlan, config: ReductionConfig
    ) -> Footprint:
        return Footprint(case.root.bounds, config.workgroup)

    def read_plan(self, case: ReductionCase, fields: ConfigFields) -> ReductionPlan | None:
        last, loop = case.root.reductions[-1], case.root_member.past_a_unit_loop().shared_loop
        steps, loads = fields.sizes("partial_reduction"), fields.sizes("thread")
        if fields.pipeline != "VectorDistribute" or min(len(steps), len(loads)) <= last:
            return None
        step, loads_per_thread = max(steps[loop], 1), max(loads[loop], 1)
        sums = max(step // loads_per_thread, 1)
        return ReductionPlan(
            threads=min(sums, case.target.max_threads),
            running_sums=max(sums // case.target.max_threads, 1),
            loads=loads_per_thread,
            workgroup=fields.sizes("workgroup"),
            masked=case.or_assumed(case.root.bounds[last]) % step != 0,
            one_lane=step == 1,
        )

    def describe(self, case: ReductionCase, config: ReductionConfig) -> Iterator[Event]:
        return explain.steps(case, config)


def read_case(graph: Graph, context: SelectionContext, trace: Trace) -> ReductionCase | None:
    """Whatever its length. Raises NotApplicable if threads cannot share the reduction."""
    root = graph.root_op
    if root is None or not root.reductions or not (root.is_linalg or root.name == ARG_COMPARE):
        return None
    if root.is_linalg and not context.options.use_reduction_vector_distribution:
        raise NotApplicable("--iree-codegen-llvmgpu-use-reduction-vector-distribution=false")
    case = ReductionCase(
        context=context,
        trace=trace,
        rules=context.table(NAMESPACE),
        graph=graph,
        root=root,
        members=fusion.members(graph),
        bits=largest_operand_bits(graph, root),
    )
    if case.bits < _NARROWEST_BITS or case.bits.bit_count() != 1:
        raise NotApplicable(f"its elements' width is not a power of two from {_NARROWEST_BITS} up")
    if case.bits > _SHUFFLE_BITS and case.target.is_nvidia:
        raise NotApplicable(f"{case.target.name} cannot shuffle {case.bits} bits between lanes")
    if case.bits > case.load_bits:
        raise NotApplicable(f"an element of {case.bits} bits is wider than a load")
    return case


def _violations(case: ReductionCase, config: ReductionConfig) -> Iterator[str]:
    root, subgroup = case.root, config.subgroup_size
    if config.threads % subgroup:
        yield f"{config.threads} threads are no whole subgroups of {subgroup}"
    tiled = tuple(loop for loop, size in enumerate(config.workgroup) if size)
    if len(config.workgroup) != len(root.bounds) or tiled != root.parallel:
        yield f"the workgroup tile {list(config.workgroup)} must be 0 on just the reduced loops"
    if root.name == ARG_COMPARE:
        spread, length = config.root.spread, root.bounds[config.root.loop]
        if spread.subgroups > 1 or (length != DYNAMIC and length % spread.step):
            yield "an arg_compare compiles only on one subgroup, in steps that divide its length"
    for loads, lanes, subgroups in (tiling.spread for tiling in (config.root, *config.others)):
        if subgroup % lanes:
            yield f"{lanes} lanes do not divide a subgroup of {subgroup}"
        if subgroups * subgroup > config.threads:
            yield f"a step takes {subgroups} subgroups, and there are {config.threads} threads"
        if loads.bit_count() != 1:
            yield f"a thread's {loads} elements are not a power of two"
