"""The strategy for an attention without MMA: a workgroup takes one query and streams K and V."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product
from math import gcd, log2, prod
from typing import NamedTuple

from iree_heur.heuristics.figures import spell_sizes, workgroups_event
from iree_heur.heuristics.iree_quirks import miscompiles
from iree_heur.heuristics.iree_quirks import vector_distribute as quirks
from iree_heur.heuristics.setting import Namespace, Setting
from iree_heur.heuristics.strategy import Fault, NotApplicable, Strategy
from iree_heur.heuristics.vector_distribute import tiling
from iree_heur.heuristics.vector_distribute.attention import attributes
from iree_heur.heuristics.vector_distribute.attention.case import Attention, read_attention
from iree_heur.heuristics.vector_distribute.attention.rules import ReductionRules, ReductionSeeds
from iree_heur.heuristics.vector_distribute.planned import Planned
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.lowering import Value, gpu_lowering_config
from iree_heur.model.problem import DYNAMIC, Sizes, ceil_div, extent
from iree_heur.model.trace import Event, Trace
from iree_heur.support.errors import Declined


class Plan(NamedTuple):
    """A tuple has a count for each loop of its role. The lanes on K2 serve both matmuls."""

    k2_subgroups: Sizes
    k2_lanes: Sizes
    k1_lanes: Sizes  # in QK
    n_lanes: Sizes  # in PV
    key_vector: int  # elements in one load
    value_vector: int
    value_vectors: int  # loads along N for each lane
    is_partial: bool = True  # lanes keep sums of their own, and add them up after the last step

    @property
    def subgroups(self) -> int:
        return prod(self.k2_subgroups)

    @property
    def keys(self) -> Sizes:
        """How far one step goes along each K2 loop."""
        return tuple(map(prod, zip(self.k2_subgroups, self.k2_lanes, strict=True)))

    @property
    def columns(self) -> Sizes:
        """The workgroup's tile along each N loop."""
        return (*self.n_lanes[:-1], self.n_lanes[-1] * self.value_vectors * self.value_vector)

    def describe(self) -> str:
        return (
            f"N {prod(self.columns)}, K2 {prod(self.keys)} on {self.subgroups} subgroups; lanes: "
            f"{prod(self.k2_lanes)} on K2, {prod(self.k1_lanes)} on K1, {prod(self.n_lanes)} on N"
        )


def _seeds(case: Attention) -> ReductionSeeds:
    return case.setting.table(NAMESPACE).seeds


def distribute(case: Attention, seeds: ReductionSeeds) -> Plan:
    """K1 gets lanes until each has few enough loads of a key. The other lanes go to K2."""
    lanes, loops = case.target.subgroup_size, case.loops
    key_vector = max(seeds.load_bits // case.key.bits, 1)
    value_vector = max(seeds.load_bits // case.value.bits, 1)
    k1 = _in_vectors(case.sizes(loops.k1), key_vector)
    for_k1 = lanes
    if DYNAMIC not in k1:
        for_k1 = min(1 << (ceil_div(prod(k1), seeds.key_vectors) - 1).bit_length(), lanes)
    k2_lanes, k2_left = _share(case.sizes(loops.k2), lanes // for_k1)
    return Plan(
        k2_subgroups=_share(k2_left, seeds.subgroups)[0],
        k2_lanes=k2_lanes,
        k1_lanes=_share(k1, for_k1)[0],
        n_lanes=_share(_in_vectors(case.sizes(loops.n), value_vector), for_k1)[0],
        key_vector=key_vector,
        value_vector=value_vector,
        value_vectors=seeds.value_vectors,
    )


def _in_vectors(sizes: Sizes, vector: int) -> Sizes:
    return sizes if sizes[-1] == DYNAMIC else (*sizes[:-1], ceil_div(sizes[-1], vector))


def _share(sizes: Sizes, available: int) -> tuple[Sizes, Sizes]:
    """What each loop takes, innermost first, and what is left of it. A dynamic one takes all."""
    taken: Sizes = ()
    left: Sizes = ()
    for size in reversed(sizes):
        count = available if size == DYNAMIC else gcd(size, available)
        available //= count
        taken, left = (count, *taken), (size if size == DYNAMIC else size // count, *left)
    return taken, left


def _refine(case: Attention, plan: Plan) -> Plan:
    return plan


class Steps(NamedTuple):
    """In the order in which they run."""

    seeds: Callable[[Attention], ReductionSeeds] = _seeds
    distribute: Callable[[Attention, ReductionSeeds], Plan] = distribute
    refine: Callable[[Attention, Plan], Plan] = _refine


NAMESPACE = Namespace("attention_reduction", ReductionRules, Steps)


class AttentionByReduction(Strategy[Attention, Plan, Planned[Plan]]):
    name = "attention_reduction"
    namespace = NAMESPACE

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Attention | None:
        case = read_attention(dispatch, setting, trace)
        if case and not (case.loops.k1 and case.loops.n):
            raise Declined("a head of size 1 has no loop to load along")
        if case and not (case.key.bits and case.value.bits):
            raise NotApplicable(f"no vector holds {case.key.element}")
        return case

    def plan(self, case: Attention, trace: Trace) -> Plan:
        steps = case.setting.steps(NAMESPACE)
        seeds = trace.step("seeds", steps.seeds(case))
        table = (self.name, "seeds")
        trace.note("seeds", tiling.seeds_text(case.setting, seeds, _seeds(case), *table))
        plan = trace.step("distribute", steps.distribute(case, seeds))
        trace.note("tile", plan.describe)
        plan = _mended(case, case.setting.table(NAMESPACE), seeds, plan)
        refined = steps.refine(case, plan)
        trace.step("refine", None if refined == plan else refined)
        return refined

    def lower(self, case: Attention, plan: Plan) -> Planned[Plan]:
        (batch, m, k1, k2, n), rank = case.loops, len(case.bounds)
        vectors = tiling.by_loop(rank, ((k1[-1], n[-1]), (plan.key_vector, plan.value_vector)))
        keys = (k2, plan.k2_lanes)

        def matmul(absent: Sizes, own: tuple[Sizes, Sizes]) -> dict[str, Value]:
            subgroups = (k2, plan.k2_subgroups)
            return {
                "thread": case.without(absent, vectors),
                "lane_basis": _basis(case, absent, m + batch + absent + own[0] + k2, own, keys),
                "subgroup_basis": _basis(case, absent, batch + m + k1 + n + k2, subgroups),
            }

        qk, pv = matmul(n, (k1, plan.k1_lanes)), matmul(k1, (n, plan.n_lanes))
        workgroup = _workgroup_tile(case, plan)
        level = "partial_reduction" if plan.is_partial else "reduction"
        tiles = {"workgroup": workgroup, level: tiling.by_loop(rank, (k2, plan.keys))}
        sizes = spell_sizes((*filter(None, workgroup), prod(plan.keys)))
        lanes = f"{prod(plan.k2_lanes)}x{prod(plan.k1_lanes)}x{prod(plan.n_lanes)}"
        return Planned(
            plan=plan,
            summary=f"{sizes} lanes {lanes} by {plan.value_vector} {plan.subgroups}sg",
            translation=attributes.translation(case, plan.subgroups),
            root_config=gpu_lowering_config(tiles),
            others=(attributes.decomposition(case, qk, pv),),
        )

    def verify(self, case: Attention, config: Planned[Plan]) -> str | None:
        plan, target = config.plan, case.target
        lanes = prod(plan.k2_lanes) * max(prod(plan.k1_lanes), prod(plan.n_lanes))
        if target.subgroup_size % lanes:
            return f"{lanes} lanes do not divide a subgroup of {target.subgroup_size}"
        if (threads := plan.subgroups * target.subgroup_size) > target.max_threads:
            return f"{threads} threads exceed {target.name}'s {target.max_threads}"
        return _lost_subgroups(plan) or _overrun(case, plan) or _ragged_columns(case, plan)

    def corrected(self, case: Attention, plan: Plan, trace: Trace) -> Plan:
        """IREE's own steps make these faults of any seeds, so they are not the policy's."""
        if trace.outcomes["refine", ""]:
            return plan
        seeds = case.setting.steps(NAMESPACE).seeds(case)
        every = ReductionRules(
            seeds, lane_for_each_subgroup=True, whole_steps=True, whole_columns=True
        )
        return _mended(case, every, seeds, plan)

    def neighbours(self, case: Attention, plan: Plan) -> list[Plan]:
        """The nearest first."""

        def counts(each: Plan) -> Sizes:
            lanes = prod(each.k2_lanes), prod(each.k1_lanes)
            return (each.subgroups, *lanes, each.value_vectors, each.value_vector)

        def distance(other: Plan) -> tuple[float, int]:
            pairs = zip(counts(plan), counts(other), strict=True)
            return sum(abs(log2(a / b)) for a, b in pairs), -prod(other.keys)

        return sorted(_alternatives(case), key=distance)

    def fallbacks(self, case: Attention, plan: Plan) -> Iterable[Plan]:
        """Those that hold no more in a lane come first."""

        def is_heavier(other: Plan) -> bool:
            fewer_lanes = prod(other.k1_lanes) < prod(plan.k1_lanes)
            return fewer_lanes or other.value_vectors > plan.value_vectors

        return sorted(self.neighbours(case, plan), key=is_heavier)

    def story(self, case: Attention, config: Planned[Plan], trace: Trace) -> Iterator[Event]:
        yield from trace.events
        if trace.outcomes["refine", ""]:
            yield Event("refined", config.plan.describe)
        yield workgroups_event(case.setting, case.bounds, _workgroup_tile(case, config.plan))

    def faults(self, case: Attention, config: Planned[Plan]) -> Iterator[Fault]:
        if DYNAMIC in case.sizes(case.loops.k1):
            why = "as it shares the lanes out over a dynamic head size"
            yield Fault("crashes", f"stock IREE {case.target.release} dies of SIGFPE here, {why}")
        queries = extent(case.bounds, case.loops.m)
        if case.target.intrinsics and quirks.reads_missing_key_loop(case.loops.k2, queries):
            why = "as it looks for the loop over a single key"
            yield Fault("crashes", f"stock IREE {case.target.release} dies of SIGSEGV here, {why}")
        if lost := _lost_subgroups(config.plan):
            yield miscompiles.fault(lost)


def _lost_subgroups(plan: Plan) -> str | None:
    if quirks.drops_subgroups(plan.k2_lanes, plan.k2_subgroups):
        lanes = max(plan.k2_lanes)
        return f"{lanes} lanes cannot add up {plan.subgroups} subgroups, and one's keys alone count"
    return None


def _with_fewer_subgroups(plan: Plan) -> Plan:
    return plan._replace(k2_subgroups=_share(plan.k2_subgroups, max(plan.k2_lanes))[0])


def _overrun(case: Attention, plan: Plan) -> str | None:
    """IREE pads the last step through the op's mask, and only on the partial level."""
    if case.mask and plan.is_partial:
        return None
    for loop, step in zip(case.loops.k2, plan.keys, strict=True):
        if case.multiples[loop] % step:
            size = "a dynamic length" if case.bounds[loop] == DYNAMIC else case.bounds[loop]
            return f"a step of {step} keys may overrun {size}, and no mask pads it"
    return None


def _ragged_columns(case: Attention, plan: Plan) -> str | None:
    """Padded keys, and whole steps of one key, need every tile along N to have the same size."""
    steps = zip(case.sizes(case.loops.k2), plan.keys, strict=True)
    if case.mask and plan.is_partial and any(size == DYNAMIC or size % s for size, s in steps):
        fault = "the keys cannot be padded"
    elif not plan.is_partial and prod(plan.keys) == 1:
        fault = "a step of one key cannot be distributed"
    else:
        return None
    for size, columns in zip(case.sizes(case.loops.n), plan.columns, strict=True):
        if size != DYNAMIC and size > columns and size % columns:
            return f"{fault} under a tile of {columns} in {size} columns"
    return None


def _in_whole_columns(case: Attention, plan: Plan) -> Plan:
    size = case.bounds[case.loops.n[-1]]
    vector = gcd(size, plan.value_vector)
    lanes = gcd(size // vector, plan.n_lanes[-1])
    return plan._replace(
        n_lanes=(*plan.n_lanes[:-1], lanes),
        value_vector=vector,
        value_vectors=gcd(size // vector // lanes, plan.value_vectors),
    )


def _mended(case: Attention, rules: ReductionRules, seeds: ReductionSeeds, plan: Plan) -> Plan:
    if rules.whole_steps and (why := _overrun(case, plan)):
        plan = _in_whole_steps(case, seeds)
        case.trace.mend("whole_steps", f"{why}, so a step takes {prod(plan.keys)}")
    if rules.whole_columns and (why := _ragged_columns(case, plan)):
        plan = _in_whole_columns(case, plan)
        case.trace.mend("whole_columns", f"{why}, so it takes {prod(plan.columns)}")
    if rules.lane_for_each_subgroup and (why := _lost_subgroups(plan)):
        plan = _with_fewer_subgroups(plan)
        case.trace.mend("lane_for_each_subgroup", f"{why}, so it takes {plan.subgroups}")
    return plan


def _in_whole_steps(case: Attention, seeds: ReductionSeeds) -> Plan:
    """Not partial: IREE would report an error on that level, even where it goes on."""
    bounds = tuple(
        case.multiples[loop] if loop in case.loops.k2 else size
        for loop, size in enumerate(case.bounds)
    )
    plan = case.setting.steps(NAMESPACE).distribute(replace(case, bounds=bounds), seeds)
    return plan._replace(is_partial=False)


def _workgroup_tile(case: Attention, plan: Plan) -> Sizes:
    loops = case.loops
    rows = tiling.ones(loops.batch + loops.m)
    return tiling.by_loop(len(case.bounds), rows, (loops.n, plan.columns))


def _basis(
    case: Attention, absent: Sizes, order: Sizes, *shares: tuple[Sizes, Sizes]
) -> tuple[Sizes, Sizes]:
    """Counts in `order`, whose last loop has neighbouring ids, and each loop's place in it."""
    counts = tiling.by_loop(len(order), *shares, default=1)
    places = tiling.by_loop(len(order), (order, range(len(order))))
    return tuple([counts[loop] for loop in order]), case.without(absent, places)


def _alternatives(case: Attention) -> Iterator[Plan]:
    """What the policy's steps make of other seeds."""
    case = replace(case, trace=Trace())
    steps, powers = case.setting.steps(NAMESPACE), (1, 2, 4, 8, 16)
    bits = steps.seeds(case).load_bits
    grid = product(powers, powers, powers, (bits, bits // 2))
    plans = []
    for seeds in map(ReductionSeeds._make, grid):
        plan = steps.distribute(case, seeds)
        plans.append(_in_whole_steps(case, seeds) if _overrun(case, plan) else plan)
    for plan in dict.fromkeys(plans):
        try:
            yield steps.refine(case, plan)
        except Declined:
            continue
