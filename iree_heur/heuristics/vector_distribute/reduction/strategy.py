"""The strategy for a reduction whose rows the threads of a workgroup share."""

from collections.abc import Iterable, Iterator
from functools import partial

from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable, Strategy
from iree_heur.heuristics.vector_distribute.reduction import fusion, mend, search, sizing, wording
from iree_heur.heuristics.vector_distribute.reduction.case import (
    ARG_COMPARE,
    Case,
    Plan,
    largest_operand_bits,
)
from iree_heur.heuristics.vector_distribute.reduction.config import Config, OpTiling
from iree_heur.heuristics.vector_distribute.reduction.steps import NAMESPACE
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.graph import Graph
from iree_heur.model.problem import DYNAMIC
from iree_heur.model.trace import Event, Trace

_NARROWEST_BITS = 4
_SHUFFLE_BITS = 32  # AMD's backend splits a wider shuffle, and NVIDIA's does not


class Reduction(Strategy[Case, Plan, Config]):
    name = "reduction"
    namespace = NAMESPACE

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case | None:
        case = read_case(dispatch.graph, setting)
        if case and (why := mend.unshared_compare(case)):
            raise NotApplicable(why, rule="unshared_compare")
        if case and case.is_aligned and (why := mend.strided_operand(case)):
            raise NotApplicable(why, rule="strided_operand")
        if case and not case.is_aligned:
            if (why := mend.lone_row(case)) is None:
                subgroup = setting.target.subgroup_size
                raise NotApplicable(
                    f"its length, {case.length}, is no multiple of the subgroup size, {subgroup}"
                )
            trace.mend("lone_row", why)
        return case

    def plan(self, case: Case, trace: Trace) -> Plan:
        steps = case.setting.steps(NAMESPACE)
        trace.note("reduction", partial(wording.shape, case), lowering=self.name)
        loads = trace.step("thread_loads", steps.thread_loads(case))
        trace.note("loads", partial(wording.loads, case, loads))
        threads = trace.step("workgroup_size", steps.workgroup_size(case, loads))
        trace.note("threads", partial(wording.threads, case, loads, threads))
        tile = trace.step("workgroup_tile", tuple(steps.workgroup_tile(case, threads)))
        trace.note("rows", partial(wording.rows, case, threads, tile))
        plan = Plan(threads=threads, loads=loads, workgroup=tile, masked=not case.is_aligned)
        return trace.step("refine", steps.refine(case, mend.mended(case, plan, trace)))

    def lower(self, case: Case, plan: Plan) -> Config:
        steps = case.setting.steps(NAMESPACE)
        root, others = list[OpTiling](), list[OpTiling]()
        for member in case.members:
            op = member.op
            walked = [row is None for row in member.rows]
            if op.reductions:
                walked = [loop in op.reductions for loop in range(len(op.bounds))]
            spread = steps.spread(case, plan, member)
            tiling = OpTiling(
                position=member.position,
                reduces=bool(op.reductions),
                walked=tuple(walked),
                loop=member.shared_loop,
                spread=spread,
                step=spread.step if plan.threads else 0,
            )
            (root if op is case.root else others).append(tiling)
        return Config(
            threads=plan.threads,
            subgroup_size=case.target.subgroup_size,
            workgroup=tuple(plan.workgroup),
            root=root[0],
            others=tuple(others),
        )

    def verify(self, case: Case, config: Config) -> str | None:
        return next(_violations(case, config), None)

    def corrected(self, case: Case, plan: Plan, trace: Trace) -> Plan:
        """IREE's own step can ask for part of a subgroup, or for several in an arg_compare."""
        subgroup = case.target.subgroup_size
        is_irees = plan.threads == sizing.workgroup_size(case, plan.loads)
        if is_irees and (plan.threads % subgroup or case.root.name == ARG_COMPARE):
            trace.mend("one_subgroup", f"IREE's {plan.threads} threads would not be legal")
            return plan._replace(threads=subgroup)
        return plan

    def neighbours(self, case: Case, plan: Plan) -> Iterable[Plan]:
        return search.nearest_first(case, plan)

    def fallbacks(self, case: Case, plan: Plan) -> Iterable[Plan]:
        return search.retreat(case, plan)

    def story(self, case: Case, config: Config, trace: Trace) -> Iterable[Event]:
        return [*trace.events, *wording.figures(case, config)]


def read_case(graph: Graph, setting: Setting) -> Case | None:
    """Whatever its length. Raises NotApplicable if threads cannot share the reduction."""
    root = graph.root_op
    if root is None or not root.reductions or not (root.is_linalg or root.name == ARG_COMPARE):
        return None
    if root.is_linalg and not setting.options.use_reduction_vector_distribution:
        raise NotApplicable("--iree-codegen-llvmgpu-use-reduction-vector-distribution=false")
    case = Case(
        setting=setting,
        rules=setting.table(NAMESPACE),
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


def _violations(case: Case, config: Config) -> Iterator[str]:
    root, subgroup, most = case.root, config.subgroup_size, case.target.max_threads
    if config.threads > most:
        yield f"{config.threads} threads are more than a workgroup's {most}"
    if config.threads % subgroup:
        yield f"{config.threads} threads are no whole subgroups of {subgroup}"
    tiled = tuple(loop for loop, size in enumerate(config.workgroup) if size)
    if len(config.workgroup) != len(root.bounds) or tiled != root.parallel:
        yield f"the workgroup tile {list(config.workgroup)} must be 0 on just the reduced loops"
    if root.name == ARG_COMPARE:
        spread, length = config.root.spread, root.bounds[config.root.loop]
        if spread.subgroups > 1 or (length != DYNAMIC and length % spread.step):
            yield "an arg_compare compiles only on one subgroup, in steps that divide its length"
        if case.rules.first_index and spread.step not in (1, length):
            yield "an arg_compare in several steps need not give the first of equal elements"
    for loads, lanes, subgroups in (each.spread for each in (config.root, *config.others)):
        if subgroup % lanes:
            yield f"{lanes} lanes do not divide a subgroup of {subgroup}"
        if subgroups * subgroup > config.threads:
            yield f"a step takes {subgroups} subgroups, and there are {config.threads} threads"
        if loads.bit_count() != 1:
            yield f"a thread's {loads} elements are not a power of two"
