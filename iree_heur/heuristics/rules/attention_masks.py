"""Rules that give an attention an MMA config that IREE can compile, but never selects."""

from collections.abc import Callable

from iree_heur.heuristics.context import StandIn
from iree_heur.heuristics.rules.rule import Refusal, Rule, Use
from iree_heur.heuristics.stock.attention.case import AttentionCase, read_attention
from iree_heur.heuristics.stock.attention.chains import Chain
from iree_heur.heuristics.stock.attention.mma import NAMESPACE, AttentionWithMma
from iree_heur.heuristics.stock.attention.tile import AttentionPlan
from iree_heur.heuristics.stock.mma.schedule import Schedule
from iree_heur.heuristics.stock.vector_distribute.tiling import TileSeeds
from iree_heur.model.problem import DYNAMIC, ceil_div
from iree_heur.model.trace import Trace

_DYNAMIC_LENGTH = 1024
_TILE_SIDES = (64, 32, 16)  # of an attention; 16 is that of the smallest intrinsic
_MOST_MASKED = 1 / 3  # of a length, or else a narrower tile serves


def _attention(refusal: Refusal) -> AttentionCase | None:
    """One that has every role, on a target with matrix units."""
    if not (refusal.context.target.intrinsics and refusal.context.options.use_vector_distribution):
        return None
    case = read_attention(refusal.dispatch, refusal.context, Trace())
    return case if case and all(case.loops[1:]) else None


def is_ragged(length: int) -> bool:
    return length == DYNAMIC or length % _TILE_SIDES[-1] != 0


def masked_tile_side(length: int) -> int:
    """The widest tile whose last one is not mostly empty, as a share of the whole length."""
    if length == DYNAMIC:
        return _TILE_SIDES[0]
    narrow_enough = (side for side in _TILE_SIDES if -length % side <= length * _MOST_MASKED)
    return next(narrow_enough, _TILE_SIDES[-1])


def _in_whole_tiles(length: int) -> int:
    side = masked_tile_side(length)
    return _DYNAMIC_LENGTH if length == DYNAMIC else ceil_div(length, side) * side


def _masked(case: AttentionCase) -> StandIn | None:
    """IREE masks the last tile of the queries or of the keys, but cannot distribute both masks."""
    lengths = (case.loops.m[-1], case.loops.k2[-1])
    ragged = [loop for loop in lengths if is_ragged(case.bounds[loop])]
    if len(ragged) != 1:
        return None
    bounds = list(case.bounds)
    bounds[ragged[0]] = _in_whole_tiles(bounds[ragged[0]])
    return StandIn(tuple(bounds), case.bounds)


def _one_ragged_length(refusal: Refusal, _: None) -> str | None:
    case = _attention(refusal)
    if case is None or not _has_many_queries(case) or not _masked(case):
        return None
    which = "queries" if is_ragged(case.bounds[case.loops.m[-1]]) else "keys"
    return f"the last tile of the {which} can be masked"


def _has_many_queries(case: AttentionCase) -> bool:
    """Fewer do not fill half of an intrinsic."""
    queries = case.bounds[case.loops.m[-1]]
    return queries == DYNAMIC or queries * 2 > _TILE_SIDES[-1]


def _mask_the_last_tile(refusal: Refusal, _: None, why: str) -> Use:
    case = _attention(refusal)
    stand_in = case and _masked(case)
    assert case and stand_in
    sized_for = case._replace(bounds=stand_in.bounds).describe()
    return Use("attention", f"{why}; it is sized as for {sized_for}", stand_in=stand_in)


MASKED_TILES: Rule[Refusal, None] = Rule(
    key="attention.masked_tiles",
    harm="slow",
    kinds=("refused_attention",),
    detect=_one_ragged_length,
    fix=_mask_the_last_tile,
    symptom="An attention gets no MMA if its queries or its keys are dynamic, or are no multiple "
    "of the intrinsic's size.",
    remedy="If only one of the two is so, it gets the config of the next aligned "
    "length, and IREE masks the last tile.",
    example=("attention 1x8x1024x77x64", "mi300x"),
)


def _head_cannot_be_shared(refusal: Refusal, _: None) -> str | None:
    case = _attention(refusal)
    if case is None or not _has_many_queries(case):
        return None
    heads = case.sizes((case.loops.k1[-1], case.loops.n[-1]))
    if any(map(is_ragged, heads)) or all(size.bit_count() == 1 for size in heads):
        return None
    is_aligned = not any(map(is_ragged, case.sizes((case.loops.m[-1], case.loops.k2[-1]))))
    if is_aligned or (MASKED_TILES.is_on(refusal.context) and _masked(case)):
        return "the threads cannot share the copies of such a head, so each loads its own operands"
    return None


def _distribute(
    inherited: Callable[[AttentionCase, Chain, TileSeeds], Schedule],
    case: AttentionCase,
    chain: Chain,
    seeds: TileSeeds,
) -> Schedule:
    """The seeds are powers of two, and would cut such a head up. Each part repeats the scores."""
    columns = case.bounds[case.loops.n[-1]] // chain.pv.n
    most = max(count for count in range(1, 2 * seeds.mn_tiles + 1) if columns % count == 0)
    # A step's keys and values now wait in registers, of which RDNA has half as many.
    k_tiles = seeds.k_tiles if case.target.subgroup_size == 64 else max(seeds.k_tiles // 2, 1)
    return inherited(case, chain, seeds._replace(mn_tiles=most, k_tiles=k_tiles))


def _unpromoted_plan(case: AttentionCase) -> AttentionPlan:
    context = case.context.wrapping(NAMESPACE, {"distribute": _distribute})
    return AttentionWithMma().plan(case._replace(context=context), promotes=False)


def _load_directly(refusal: Refusal, _: None, why: str) -> Use:
    case = _attention(refusal)
    assert case is not None
    return Use("attention", why, plan=_unpromoted_plan, stand_in=_masked(case))


UNPROMOTED: Rule[Refusal, None] = Rule(
    key="attention.unpromoted",
    harm="slow",
    kinds=("refused_attention",),
    detect=_head_cannot_be_shared,
    fix=_load_directly,
    symptom="An attention gets no MMA if the threads cannot share the copies of Q, K and V into "
    "shared memory, as with heads of 80 or 160.",
    remedy="The operands are not promoted, so each subgroup loads its own.",
    example=("attention 1x8x1024x1024x80", "mi300x"),
)

RULES = (MASKED_TILES, UNPROMOTED)
