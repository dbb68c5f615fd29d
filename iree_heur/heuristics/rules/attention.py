"""Rules for an attention with MMA."""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from iree_heur.heuristics.estimates import registers
from iree_heur.heuristics.rules.attention_copies import uneven_copy
from iree_heur.heuristics.rules.rule import Change, Fix, Replan, Rule, Skip, skip
from iree_heur.heuristics.stock.attention import tile
from iree_heur.heuristics.stock.attention.case import AttentionCase
from iree_heur.heuristics.stock.attention.chains import Chain
from iree_heur.heuristics.stock.attention.tile import AttentionPlan
from iree_heur.heuristics.tables import Fraction, TypeName
from iree_heur.model.graph import GATHER

AttentionRule = Rule[AttentionCase, AttentionPlan]
_MARGIN = 0.7  # a plan that changes anyway goes well clear of the budget
_LEAST_MARGIN = 0.8
_GROWTH = (1, 2, 4)
_SCALING_BF16 = 1.5  # such queries are scaled by way of f32, and many are wide at once
_STEPS_DOWN = "A workgroup takes fewer queries, and then fewer keys in a step."


def _on_the_sparse_unit(case: AttentionCase, plan: AttentionPlan) -> str | None:
    why = "IREE cannot compile an attention on the sparse unit (VDMFMA)"
    return why if plan.chain.is_sparse else None


def _order_intrinsics(
    inherited: Callable[[AttentionCase], tuple[Chain, ...]], case: AttentionCase
) -> tuple[Chain, ...]:
    return tuple(chain for chain in inherited(case) if not chain.is_sparse)


SPARSE: AttentionRule = Rule(
    key="attention.sparse",
    off=True,
    harm="no_compile",
    kinds=("attention",),
    detect=_on_the_sparse_unit,
    fix=lambda case, plan, why: Replan(why, {"order_intrinsics": _order_intrinsics}),
    candidates="drop",
    symptom="An attention does not compile on the sparse unit (VDMFMA), which IREE picks for 8 "
    "queries. The key says whether that unit may serve, so `false` turns the rule on.",
    remedy="Another intrinsic serves, or none.",
    example=("attention 1x4x8x512x64", "mi300x"),
)


def _queries_fill_registers(case: AttentionCase, plan: AttentionPlan) -> str | None:
    held = registers.of_attention(case, plan)
    queries = round(held.queries * (_SCALING_BF16 if case.query.element == "bf16" else 1))
    if queries > QUERY_REGISTERS.value(case) * held.budget:
        return f"its queries alone take {queries} of a thread's {held.budget} registers"
    if min(held.queries, held.copies) * 2 >= held.budget:
        return f"its queries take half of {held.budget} registers, and a step's copies the rest"
    return None


QUERY_REGISTERS: AttentionRule = Rule(
    key="attention.query_registers",
    value_type=Fraction,
    off=0,
    harm="spill",
    kinds=("attention",),
    detect=_queries_fill_registers,
    fix=skip,
    candidates="drop",
    symptom="On RDNA, the queries of a wide head stay in registers whatever the tile, and the "
    "kernel spills.",
    remedy="MMA is turned off if Q needs more than the key's share of a thread's registers (bf16 "
    "counts 1.5×), or if Q and the copies of K and V each need half.",
    example=("attention 1x2x256x256x512", "gfx1100"),
)


def _held_in_a_loop(case: AttentionCase, plan: AttentionPlan) -> registers.HeldByAttention | None:
    """With one step there is no loop, and nothing waits in registers."""
    is_one_step = plan.schedule.tile[2] == prod(case.sizes(case.loops.k2))
    return None if is_one_step else registers.of_attention(case, plan)


def _scores_spill(case: AttentionCase, plan: AttentionPlan) -> str | None:
    held = _held_in_a_loop(case, plan)
    if held and held.scores > SCORE_REGISTERS.value(case) * held.budget:
        return f"the scores of a step take {held.scores} of a thread's {held.budget} registers"
    return None


def _copies_spill(case: AttentionCase, plan: AttentionPlan) -> str | None:
    held = _held_in_a_loop(case, plan)
    if held and held.copies > COPY_REGISTERS.value(case) * held.budget:
        registers_taken = f"{held.copies} of a thread's {held.budget} registers"
        return f"copying a step's keys and values takes {registers_taken}"
    return None


class Crowded(NamedTuple):
    share: Fraction = 0
    types: tuple[TypeName, ...] = ()
    masked: bool = False  # whether it happens with a mask too
    cross: bool = False  # and with other numbers of queries than of keys


def _step_is_crowded(case: AttentionCase, plan: AttentionPlan) -> str | None:
    crowded: Crowded = CROWDED.value(case)
    is_cross = prod(case.sizes(case.loops.m)) != prod(case.sizes(case.loops.k2))
    if case.key.element not in crowded.types:
        return None
    if (case.mask and not crowded.masked) or (is_cross and not crowded.cross):
        return None
    held = _held_in_a_loop(case, plan)
    if held and 0 < crowded.share * held.budget < held.in_a_step <= held.budget:
        registers_taken = f"{held.in_a_step} of a thread's {held.budget} registers"
        return f"LLVM loads a whole step at once, into {registers_taken}"
    return None


def _unusual_step_spills(case: AttentionCase, plan: AttentionPlan) -> str | None:
    if plan.promotes and not case.context.stand_in:
        return None
    held = registers.of_attention(case, plan)
    if held.in_a_step <= MASKED_REGISTERS.value(case) * held.budget:
        return None
    extra = "its masks" if plan.promotes else "the addresses of its own loads"
    return f"a step takes {held.in_a_step} of a thread's {held.budget} registers, beside {extra}"


def _is_clear(case: AttentionCase, plan: AttentionPlan) -> bool:
    held = registers.of_attention(case, plan)
    rules = (
        rule for rule in (SCORE_REGISTERS, COPY_REGISTERS, CROWDED) if rule.is_on(case.context)
    )
    has_room = held.in_a_step <= _MARGIN * held.budget
    return has_room and not any(rule.detect(case, plan) for rule in rules)


def _step_down(case: AttentionCase, plan: AttentionPlan, why: str) -> Fix[AttentionPlan]:
    smaller = [plan, *(other for other in _lighter(plan) if not tile.why_too_large(case, other))]
    chosen = next((other for other in smaller[1:] if _is_clear(case, other)), smaller[-1])
    if not chosen.promotes:
        chosen = _with_fewer_columns(case, chosen)
    return Change(chosen, f"{why}, so the tile is {chosen.describe()}")


def _with_fewer_columns(case: AttentionCase, plan: AttentionPlan) -> AttentionPlan:
    """The last resort, so the margin is smaller: each tile of columns computes the scores again."""
    *outer, columns = plan.schedule.n_tiles
    whole = case.bounds[case.loops.n[-1]] // plan.chain.pv.n
    for count in (count for count in range(columns, 0, -1) if whole % count == 0):
        plan = plan._replace(schedule=plan.schedule._replace(n_tiles=(*outer, count)))
        held = registers.of_attention(case, plan)
        if held.in_a_step <= _LEAST_MARGIN * held.budget:
            break
    return plan


def _lighter(plan: AttentionPlan) -> Iterator[AttentionPlan]:
    """Fewer queries, then fewer keys. Fewer columns would compute the scores more often."""
    schedule = plan.schedule
    for field in ("m_tiles", "k_tiles"):
        for position, start in enumerate(getattr(schedule, field)):
            for count in range(start - 1, 0, -1):
                counts = getattr(schedule, field)
                fewer = (*counts[:position], count, *counts[position + 1 :])
                schedule = schedule._replace(**{field: fewer})  # type: ignore[arg-type]
                yield plan._replace(schedule=schedule)


SCORE_REGISTERS: AttentionRule = Rule(
    key="attention.score_registers",
    value_type=Fraction,
    off=0,
    harm="spill",
    kinds=("attention",),
    detect=_scores_spill,
    fix=_step_down,
    candidates="drop",
    symptom="On RDNA3 and CDNA4, the scores of a step spill if they take more than the key's "
    "share of a thread's registers.",
    remedy=_STEPS_DOWN,
    example=("attention 1x2x512x512x16 bf16", "gfx1100"),
)

COPY_REGISTERS: AttentionRule = Rule(
    key="attention.copy_registers",
    value_type=Fraction,
    off=0,
    harm="spill",
    kinds=("attention",),
    detect=_copies_spill,
    fix=_step_down,
    candidates="drop",
    symptom="Few threads may copy a step's keys and values to shared memory. They spill if "
    "that takes more than the key's share of their registers.",
    remedy=_STEPS_DOWN,
    example=("attention 1x2x16x512x256", "rx9070xt"),
)

CROWDED: AttentionRule = Rule(
    key="attention.crowded",
    value_type=Crowded,
    off=Crowded(),
    harm="spill",
    kinds=("attention",),
    detect=_step_is_crowded,
    fix=_step_down,
    candidates="drop",
    symptom="On RDNA, where a whole step takes more than `share` of the registers and still fits, "
    "LLVM loads it all at once, and leaves no room for addresses. It does so for the listed "
    "`types`. `masked` and `cross` say whether it does so with a mask, and with other numbers of "
    "queries than of keys.",
    remedy=_STEPS_DOWN,
    example=("attention 1x2x512x512x64", "gfx1100"),
)


MASKED_REGISTERS: AttentionRule = Rule(
    key="attention.masked_registers",
    value_type=Fraction,
    off=0,
    harm="spill",
    kinds=("attention",),
    detect=_unusual_step_spills,
    fix=_step_down,
    symptom="An attention with a masked last tile, or whose operands are not promoted, "
    "spills if a step takes more than the key's share of a thread's registers.",
    remedy=f"{_STEPS_DOWN} If its operands are not promoted, it may take fewer columns too.",
    example=("attention 1x2x256x?256x128 bf16", "gfx1100"),
)


def _grow_the_tile(case: AttentionCase, plan: AttentionPlan, why: str) -> Fix[AttentionPlan]:
    """More queries or more keys on the same threads, the least first."""
    (*outer_m, m), (*outer_k, k) = plan.schedule.m_tiles, plan.schedule.k_tiles
    for rows, keys in sorted(product(_GROWTH, repeat=2), key=prod):
        schedule = plan.schedule._replace(
            m_tiles=(*outer_m, m * rows), k_tiles=(*outer_k, k * keys)
        )
        grown = plan._replace(schedule=schedule)
        if not (tile.violation(case, grown) or uneven_copy(case, grown)) and _is_clear(case, grown):
            return Change(grown, f"{why}, so the tile is {grown.describe()}")
    return Skip(why)


EVEN_COPIES: AttentionRule = Rule(
    key="attention.even_copies",
    harm="no_compile",
    kinds=("attention",),
    detect=uneven_copy,
    fix=_grow_the_tile,
    candidates="drop",
    symptom="Selection checks that the threads can share a tile's rows, but lowering fails unless "
    "they can share every side of it.",
    remedy="A workgroup takes more queries or keys, or else the attention gets no MMA.",
    example=("attention 1x2x384x384x48", "mi300x"),
)


def _gather_in_several_tiles(case: AttentionCase, plan: AttentionPlan) -> str | None:
    is_gathered = GATHER in (case.key.source, case.value.source)
    if is_gathered and plan.promotes and prod(plan.schedule.k_tiles) > 1:
        return "IREE cannot distribute a gather of keys that spans several intrinsics"
    return None


def _one_tile_of_keys(case: AttentionCase, plan: AttentionPlan, why: str) -> Fix[AttentionPlan]:
    k_tiles = (1,) * len(plan.schedule.k_tiles)
    shorter = plan._replace(schedule=plan.schedule._replace(k_tiles=k_tiles))
    if tile.violation(case, shorter) or uneven_copy(case, shorter):
        return Skip(why)
    return Change(shorter, f"{why}, so the tile is {shorter.describe()}")


GATHERED_KEYS: AttentionRule = Rule(
    key="attention.gathered_keys",
    harm="no_compile",
    kinds=("attention",),
    detect=_gather_in_several_tiles,
    fix=_one_tile_of_keys,
    is_fatal=True,
    candidates="drop",
    symptom="A paged attention does not compile if the gather of its keys or values is fused into "
    "it, and a step takes more keys than one intrinsic does.",
    remedy="A step takes the keys of one intrinsic, or else the attention gets no MMA.",
    example=("unhealthy/paged_decode.mlir", "mi300x"),
)

RULES = (
    *(SPARSE, QUERY_REGISTERS, SCORE_REGISTERS, COPY_REGISTERS, CROWDED, MASKED_REGISTERS),
    *(EVEN_COPIES, GATHERED_KEYS),
)
