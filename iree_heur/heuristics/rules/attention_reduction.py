"""Rules for an attention without MMA."""

from collections.abc import Callable
from math import gcd, prod

from iree_heur.heuristics.rules.rule import Change, Replan, Rule
from iree_heur.heuristics.stock.attention.case import AttentionCase
from iree_heur.heuristics.stock.attention.reduction import NAMESPACE, share_out
from iree_heur.heuristics.stock.attention.reduction import AttentionReductionPlan as Plan
from iree_heur.heuristics.stock.attention.tables import AttentionReductionSeeds
from iree_heur.model.problem import DYNAMIC, extent

_SEEDED_BITS, _MOST_KEY_ELEMENTS = 16, 64  # what IREE's seeds give a lane in f16


def _too_many_widened(case: AttentionCase, plan: Plan) -> str | None:
    held = extent(case.bounds, case.loops.k1) // prod(plan.k1_lanes)
    if case.key.bits < _SEEDED_BITS and held > _MOST_KEY_ELEMENTS and not case.target.is_nvidia:
        return f"a lane would widen {held} elements of a key, so more lanes share each key"
    return None


def _with_fewer_loads(
    inherited: Callable[[AttentionCase], AttentionReductionSeeds], case: AttentionCase
) -> AttentionReductionSeeds:
    seeds = inherited(case)
    most = max(_MOST_KEY_ELEMENTS * case.key.bits // seeds.load_bits, 1)
    return seeds._replace(key_vectors=min(seeds.key_vectors, most))


NARROW_KEYS = Rule(
    key="attention_reduction.narrow_keys",
    harm="spill",
    kinds=("attention_reduction",),
    detect=_too_many_widened,
    fix=lambda case, plan, why: Replan(why, {"seeds": _with_fewer_loads}),
    symptom="IREE counts a lane's share of a key in loads. In an 8-bit type that is twice the "
    "elements of a 16-bit one, and they spill once they are widened.",
    remedy="On AMD targets, a lane takes at most 64 elements of a key.",
    example=("attention 4x8x1x1024x128 f8E4M3FN", "rx9070xt"),
    releases=("3.14",),
)


def _overrun(case: AttentionCase, plan: Plan) -> str | None:
    """IREE pads the last step through the op's mask, and only on the partial level."""
    if case.mask and plan.is_partial:
        return None
    for loop, step in zip(case.loops.k2, plan.keys, strict=True):
        if case.multiples[loop] % step:
            size = "a dynamic length" if case.bounds[loop] == DYNAMIC else case.bounds[loop]
            return f"a step of {step} keys may overrun {size}, and no mask pads it"
    return None


def in_whole_steps(case: AttentionCase, seeds: AttentionReductionSeeds) -> Plan:
    """It is not partial: IREE would report an error on that level, even where it goes on."""
    bounds = tuple(
        case.multiples[loop] if loop in case.loops.k2 else size
        for loop, size in enumerate(case.bounds)
    )
    plan = case.context.steps(NAMESPACE).distribute(case._replace(bounds=bounds), seeds)
    return plan._replace(is_partial=False)


def _take_whole_steps(case: AttentionCase, plan: Plan, why: str) -> Change[Plan]:
    plan = in_whole_steps(case, case.context.steps(NAMESPACE).seeds(case))
    return Change(plan, f"{why}, so a step takes {prod(plan.keys)}")


WHOLE_STEPS = Rule(
    key="attention_reduction.whole_steps",
    harm="no_compile",
    kinds=("attention_reduction",),
    detect=_overrun,
    fix=_take_whole_steps,
    keeps_legal=True,
    symptom="With a dynamic length and no mask, the last step along the keys cannot be padded. The "
    "compiler fails or hangs.",
    remedy="A step divides what the length is known to be a multiple of.",
    example=("rules/whole_steps.mlir", "mi300x"),
)


def _ragged_columns(case: AttentionCase, plan: Plan) -> str | None:
    """Padded keys, and whole steps of one key, need every tile along N to have the same size."""
    steps = zip(case.sizes(case.loops.k2), plan.keys, strict=True)
    if case.mask and plan.is_partial and any(size == DYNAMIC or size % n for size, n in steps):
        fault = "the keys cannot be padded"
    elif not plan.is_partial and prod(plan.keys) == 1:
        fault = "a step of one key cannot be distributed"
    else:
        return None
    for size, columns in zip(case.sizes(case.loops.n), plan.columns, strict=True):
        if size != DYNAMIC and size > columns and size % columns:
            return f"{fault} under a tile of {columns} in {size} columns"
    return None


def _take_whole_columns(case: AttentionCase, plan: Plan, why: str) -> Change[Plan]:
    size = case.bounds[case.loops.n[-1]]
    vector = gcd(size, plan.value_vector)
    lanes = gcd(size // vector, plan.n_lanes[-1])
    plan = plan._replace(
        n_lanes=(*plan.n_lanes[:-1], lanes),
        value_vector=vector,
        value_vectors=gcd(size // vector // lanes, plan.value_vectors),
    )
    return Change(plan, f"{why}, so it takes {prod(plan.columns)}")


WHOLE_COLUMNS = Rule(
    key="attention_reduction.whole_columns",
    harm="no_compile",
    kinds=("attention_reduction",),
    detect=_ragged_columns,
    fix=_take_whole_columns,
    keeps_legal=True,
    symptom="If the last tile of the result's columns is ragged, padding the keys through a mask "
    "fails, and so does a step of one key.",
    remedy="The tile divides the columns.",
    example=("rules/whole_columns.mlir", "mi300x"),
)


def _lost_subgroups(case: AttentionCase, plan: Plan) -> str | None:
    """The lanes on a loop over the keys add up the subgroups' sums, one for each lane."""
    lanes = max(plan.k2_lanes, default=1)
    if prod(1 << (count - 1).bit_length() for count in plan.k2_subgroups) <= lanes:
        return None
    return f"{lanes} lanes cannot add up {plan.subgroups} subgroups, and one's keys alone count"


def _take_fewer_subgroups(case: AttentionCase, plan: Plan, why: str) -> Change[Plan]:
    plan = plan._replace(k2_subgroups=share_out(plan.k2_subgroups, max(plan.k2_lanes))[0])
    return Change(plan, f"{why}, so it takes {plan.subgroups}")


LANE_FOR_EACH_SUBGROUP = Rule(
    key="attention_reduction.lane_for_each_subgroup",
    harm="wrong",
    kinds=("attention_reduction",),
    detect=_lost_subgroups,
    fix=_take_fewer_subgroups,
    symptom="In an attention without MMA, if fewer lanes lie on the keys than there are subgroups, "
    "only the first subgroup's keys count.",
    remedy="A workgroup has fewer subgroups.",
    example=("attention 1x2x1x64x512 f32", "gfx1100"),
)


def _steps_past_the_bound(case: AttentionCase, plan: Plan) -> str | None:
    for loop, step, subgroups in zip(case.loops.k2, plan.keys, plan.k2_subgroups, strict=True):
        bound = case.upper_bounds[loop]
        if case.bounds[loop] == DYNAMIC and subgroups > 1 and 0 < bound < step:
            return f"a step of {step} along a loop of at most {bound} would go through scratch"
    return None


def _stay_within_the_bound(case: AttentionCase, plan: Plan, why: str) -> Change[Plan]:
    while _steps_past_the_bound(case, plan):
        bounds = (case.upper_bounds[loop] for loop in case.loops.k2)
        triples = zip(plan.k2_subgroups, plan.keys, bounds, strict=True)
        halved = (max(count // 2, 1) if 0 < most < step else count for count, step, most in triples)
        plan = plan._replace(k2_subgroups=tuple(halved))
    return Change(plan, f"{why}, so a workgroup has {plan.subgroups} subgroups")


BOUNDED_KEYS = Rule(
    key="attention_reduction.bounded_keys",
    harm="spill",
    kinds=("attention_reduction",),
    detect=_steps_past_the_bound,
    fix=_stay_within_the_bound,
    candidates="drop",
    symptom="If the program bounds a dynamic loop over the keys, such as its pages, and a step is "
    "longer than that bound, the step goes through scratch.",
    remedy="A workgroup has fewer subgroups.",
    example=("unhealthy/bounded_pages.mlir", "gfx1100"),
)

RULES = (NARROW_KEYS, WHOLE_STEPS, WHOLE_COLUMNS, BOUNDED_KEYS, LANE_FOR_EACH_SUBGROUP)
