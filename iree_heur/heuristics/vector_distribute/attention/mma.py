"""The strategy for an attention with matrix instructions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

from iree_heur.heuristics.figures import spell_sizes, workgroups_event
from iree_heur.heuristics.mma.schedule import Schedule, fit, shrink
from iree_heur.heuristics.setting import Namespace, Setting
from iree_heur.heuristics.strategy import NotApplicable, Strategy
from iree_heur.heuristics.vector_distribute import tiling
from iree_heur.heuristics.vector_distribute.attention import attributes, chains, mend, tile
from iree_heur.heuristics.vector_distribute.attention.case import Attention, read_attention
from iree_heur.heuristics.vector_distribute.attention.chains import Chain
from iree_heur.heuristics.vector_distribute.attention.rules import MmaRules
from iree_heur.heuristics.vector_distribute.attention.tile import Plan
from iree_heur.heuristics.vector_distribute.planned import Planned
from iree_heur.heuristics.vector_distribute.tiling import TileSeeds
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.lowering import Value, gpu_lowering_config
from iree_heur.model.problem import DYNAMIC, Sizes, extent
from iree_heur.model.target import Intrinsic
from iree_heur.model.trace import Event, Trace
from iree_heur.support.errors import Declined

_SPARSE_FAILS = "IREE cannot compile an attention on the sparse unit (VDMFMA)"


def _rules(case: Attention) -> MmaRules:
    return case.setting.table(NAMESPACE)


def _seeds(case: Attention) -> TileSeeds:
    return _rules(case).seeds


def _order_intrinsics(case: Attention) -> tuple[Chain, ...]:
    rules = _rules(case)
    order = chains.chains(case, rules.virtual)
    return order if rules.sparse else tuple(each for each in order if not each.is_sparse)


def _refine(case: Attention, plan: Plan) -> Plan:
    return plan


class Steps(NamedTuple):
    """In the order in which they run."""

    seeds: Callable[[Attention], TileSeeds] = _seeds
    order_intrinsics: Callable[[Attention], tuple[Chain, ...]] = _order_intrinsics
    distribute: Callable[[Attention, Chain, TileSeeds], Schedule] = tile.distribute
    shrink: Callable[[Attention, Schedule], Schedule | None] = shrink
    refine: Callable[[Attention, Plan], Plan] = _refine


NAMESPACE = Namespace("attention", MmaRules, Steps)


class AttentionWithMma(Strategy[Attention, Plan, Planned[Plan]]):
    name = "attention"
    namespace = NAMESPACE

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Attention | None:
        case = read_attention(dispatch, setting, trace)
        if case is None:
            return None
        trace.note("attention", case.describe)
        if not setting.target.intrinsics:
            raise NotApplicable(f"{setting.target.name} has no matrix instructions for attention")
        queries, skinny = extent(case.bounds, case.loops.m), _rules(case).skinny
        if queries != DYNAMIC and queries <= skinny:
            raise NotApplicable(f"M = {queries}: up to {skinny} queries get no MMA")
        for name, role in zip(("M", "K1", "K2", "N"), case.loops[1:], strict=True):
            if not role:
                raise NotApplicable(f"no {name} dimension, so no MMA")
            if case.bounds[role[-1]] == DYNAMIC:
                raise NotApplicable(f"the innermost {name} dimension is dynamic, so no MMA")
        return case

    def plan(self, case: Attention, trace: Trace) -> Plan:
        steps = case.setting.steps(NAMESPACE)
        order = steps.order_intrinsics(case)
        # No other is tried, even if no tile of this one fits: so it is in IREE.
        chain = trace.step("order_intrinsics", order[0] if order else None)
        _blame_sparse_rule(case, chain)
        if chain is None:
            raise NotApplicable(_why_no_chain(case))
        trace.note("intrinsic", partial(_describe_chains, order))
        seeds = trace.step("seeds", steps.seeds(case))
        table = (self.name, "seeds")
        trace.note("seeds", tiling.seeds_text(case.setting, seeds, _seeds(case), *table))
        plan = _fitted(case, chain, seeds)
        plan = trace.step("mend", mend.mended(case, _rules(case), plan))
        refined = steps.refine(case, plan)
        trace.step("refine", None if refined == plan else refined)
        return refined

    def lower(self, case: Attention, plan: Plan) -> Planned[Plan]:
        (chain, schedule), static, rank = plan, case.static, len(case.bounds)
        workgroup = tile.workgroup_tile(case, schedule)
        subgroups = tiling.by_loop(
            rank, (static.m, schedule.m_subgroups), (static.n, schedule.n_subgroups), default=1
        )

        def matmul(intrinsic: Intrinsic, absent: Sizes, *promoted: int) -> dict[str, Value]:
            kind = intrinsic.attribute
            return {
                "mma_kind": f"{kind[:-1]}, col_major = true>" if chain.is_transposed else kind,
                "subgroup_basis": (subgroups, case.without(absent, tuple(range(rank)))),
                **tiling.promotion(*promoted),
            }

        qk, pv = matmul(chain.qk, case.loops.n, 0, 1), matmul(chain.pv, case.loops.k1, 1)
        tiles = {"workgroup": workgroup, "reduction": tile.reduction_tile(case, schedule)}
        sizes = spell_sizes((*filter(None, workgroup), schedule.tile[2]))
        return Planned(
            plan=plan,
            summary=f"{sizes} {chain} {schedule.subgroups}sg",
            translation=attributes.translation(case, schedule.subgroups),
            root_config=gpu_lowering_config({**tiles, **tiling.promotion(0, 1, 2)}),
            others=(attributes.decomposition(case, qk, pv),),
        )

    def verify(self, case: Attention, config: Planned[Plan]) -> str | None:
        (chain, schedule), target = config.plan, case.target
        if schedule.intrinsic != chain.pv:
            return f"the schedule is for {schedule.intrinsic}, but PV uses {chain.pv}"
        if broken := chains.objection(case, chain):
            return broken
        if prod(schedule.n_subgroups) > 1:
            return "subgroups may split M alone"
        if (threads := schedule.subgroups * target.subgroup_size) > target.max_threads:
            return f"{threads} threads exceed {target.name}'s {target.max_threads}"
        broken = tile.violation(case, config.plan)
        return broken and f"at {config.plan.describe()}, {broken}"

    def neighbours(self, case: Attention, plan: Plan) -> list[Plan]:
        """The nearest first."""

        def distance(other: Plan) -> tuple[float, int]:
            apart = tiling.distance(plan.schedule, other.schedule)
            return apart + (other.chain.qk != plan.chain.qk), -prod(other.schedule.tile)

        return sorted(_alternatives(case), key=distance)

    def fallbacks(self, case: Attention, plan: Plan) -> Iterable[Plan]:
        return sorted(
            self.neighbours(case, plan),
            key=lambda other: tiling.holds_more(other.schedule, plan.schedule),
        )

    def story(self, case: Attention, config: Planned[Plan], trace: Trace) -> Iterator[Event]:
        yield from trace.events
        plan = config.plan
        if trace.outcomes["refine", ""]:
            yield Event("refined", f"{plan.describe()}, with {plan.chain}")
        yield tiling.shared_event(case.setting, tile.shared_bytes(case, plan))
        workgroup = tile.workgroup_tile(case, plan.schedule)
        yield workgroups_event(case.setting, case.bounds, workgroup)


def _blame_sparse_rule(case: Attention, chosen: Chain | None) -> None:
    rules = _rules(case)
    if not rules.sparse and any(each.is_sparse for each in chains.chains(case, rules.virtual)[:1]):
        if chosen is None:
            raise NotApplicable(_SPARSE_FAILS, rule="sparse")
        case.trace.mend("sparse", _SPARSE_FAILS)


def _fitted(case: Attention, chain: Chain, seeds: TileSeeds) -> Plan:
    steps, trace = case.setting.steps(NAMESPACE), case.trace
    start = Plan(chain, trace.step("distribute", steps.distribute(case, chain, seeds)))
    trace.note("tile", start.describe)
    schedule, reasons = fit(
        start.schedule,
        misfit=lambda each: tile.misfit(case, Plan(chain, each)),
        shrink=partial(steps.shrink, case),
    )
    plan = Plan(chain, trace.step("shrink", schedule))
    if reasons:
        trace.note("shrink", f"to {plan.describe()}, since any larger, {reasons[-1]}")
    return plan


def _alternatives(case: Attention) -> Iterator[Plan]:
    """What the policy's steps make of other seeds and intrinsics."""
    case = replace(case, trace=Trace())
    steps = case.setting.steps(NAMESPACE)
    for chain in steps.order_intrinsics(case):
        starts = {steps.distribute(case, chain, seeds): seeds for seeds in tiling.seed_grid()}
        for seeds in starts.values():
            try:
                yield steps.refine(case, _fitted(case, chain, seeds))
            except (NotApplicable, Declined):
                continue


def _describe_chains(order: tuple[Chain, ...]) -> str:
    chain, others = order[0], len(order) - 1
    scores = "stay in registers" if chain.keeps_scores else "go through shared memory"
    rank = f", the best of {others + 1} pairs" if others else ""
    return f"{chain.qk} for QK and {chain.pv} for PV{rank}; the scores {scores}"


def _why_no_chain(case: Attention) -> str:
    offers = chains.offered(case, _rules(case).virtual)
    types = (f"{case.query.element} by {case.key.element}", case.value.element)
    for for_scores, offer, element in zip((True, False), offers, types, strict=True):
        if not offer:
            return f"{case.target.name} has no intrinsic for {element} into f32"
        smallest_last = sorted(offer, key=lambda each: (-each.n, -each.k))
        reasons = [chains.misaligned(case, each, for_scores) for each in smallest_last]
        if all(reasons):
            return f"no intrinsic divides the shape, and attention is not padded: {reasons[-1]}"
    return "no intrinsic for QK has its result laid out like one for PV"
