"""Rules that rewrite an attention or a convolution, so that it can have the matrix units."""

from math import gcd, prod

from iree_heur.heuristics.rules.attention_masks import is_ragged, masked_tile_side
from iree_heur.heuristics.rules.program_op import KIND, ProgramOp
from iree_heur.heuristics.rules.rule import Change, Rule
from iree_heur.heuristics.stock.attention.case import Roles, roles_of
from iree_heur.heuristics.stock.explain import spell_sizes
from iree_heur.heuristics.tables import CountOrOff
from iree_heur.model.graph import ATTENTIONS, Op
from iree_heur.model.problem import DYNAMIC, ceil_div, extent
from iree_heur.model.rewrite import MINUS_INFINITY, Rewrite

RewriteRule = Rule[ProgramOp, Rewrite]
FEW_ROWS = 8  # they do not fill half of an intrinsic
_HEAD_STEP = 32  # the K of the widest intrinsic, whose loads are twice as wide as the others'
_MANY_KEYS = 256  # with fewer, the copies cost more than a better head gains
_FEW_KEYS = 128  # two steps, whose masks cost less than a launch
_WIDEST_TILE = 128
_QUERY = 0  # a workgroup reads its queries once, so padding them there costs no more than a copy
# Without MMA, a workgroup takes one query, this many columns of the result, and this many keys at
# once. Four rounds of such workgroups take about as long as the launches that padding adds.
_COLUMNS_WITHOUT_MMA, _KEYS_WITHOUT_MMA, _ROUNDS = 16, 512, 4
_FEW_STEPS, _FEW_PRODUCTS = 16, 2**19  # these take about as long, with few static keys


def _attention_roles(case: ProgramOp) -> Roles | None:
    """Of an attention that could have MMA, if its sizes were aligned."""
    if case.op.name not in ATTENTIONS or not all((roles := roles_of(case.op))[1:]):
        return None
    bounds = case.op.bounds
    if 0 <= bounds[roles.m[-1]] <= FEW_ROWS or DYNAMIC in (
        bounds[roles.k1[-1]],
        bounds[roles.n[-1]],
    ):
        return None
    return None if _is_too_small_to_pad(case) else roles


def _is_too_small_to_pad(case: ProgramOp) -> bool:
    if (op := case.expected) is None:
        return False
    roles = roles_of(op)
    results, keys = (
        extent(op.bounds, role) for role in (roles.batch + roles.m + roles.n, roles.k2)
    )
    if extent(case.op.bounds, roles_of(case.op).k2) != DYNAMIC:
        steps = keys // gcd(keys, _KEYS_WITHOUT_MMA)  # a step must divide static keys
        return steps <= _FEW_STEPS and results * keys < _FEW_PRODUCTS
    # Only with a mask can IREE take many dynamic keys at once.
    most = _ROUNDS * case.context.compute_units * _COLUMNS_WITHOUT_MMA
    return bool(op.inputs[4:]) and results * ceil_div(keys, _KEYS_WITHOUT_MMA) < most


def _length_padding(case: ProgramOp, roles: Roles) -> dict[int, int]:
    queries, keys = roles.m[-1], roles.k2[-1]
    if not all(is_ragged(case.op.bounds[loop]) for loop in (queries, keys)):
        return {}
    # A ragged tile of a mask is read an element at a time, which costs more than padding K and V.
    masks = case.op.inputs[4:]
    can_hide_keys = any(
        keys in mask.loops and (mask.element in MINUS_INFINITY or mask.element[0] == "i")
        for mask in masks
    )
    has_many_steps = not 0 <= case.op.bounds[keys] <= _FEW_KEYS
    loops = (queries, keys) if can_hide_keys and has_many_steps else (queries,)
    by_loop = {loop: masked_tile_side(case.op.bounds[loop]) for loop in loops}
    if case.expected and case.op.bounds[queries] == DYNAMIC:
        # Its loops may have been merged, or put in another order.
        groups = abs(prod(case.op.bounds[loop] for loop in roles.m[:-1]))
        expected = ceil_div(extent(case.expected.bounds, roles_of(case.expected).m), groups)
        if expected * 4 <= by_loop[queries]:  # three of its four subgroups would only pad
            by_loop[queries] = masked_tile_side(expected)
    return by_loop


def _head_padding(case: ProgramOp, roles: Roles) -> dict[int, int]:
    keys = extent(case.op.bounds, roles.k2)

    def needs_padding(size: int) -> bool:
        is_slow = size > _HEAD_STEP and size % _HEAD_STEP and not 0 <= keys < _MANY_KEYS
        return bool(is_ragged(size) or is_slow)

    heads = {loop: case.op.bounds[loop] for loop in (roles.k1[-1], roles.n[-1])}
    return {
        loop: _HEAD_STEP if size * 2 > _HEAD_STEP else _HEAD_STEP // 2
        for loop, size in heads.items()
        if needs_padding(size)
    }


def _gains_mma_by_padding(case: ProgramOp, roles: Roles) -> bool:
    """With all the padding that the policy allows, since one kind may need the other."""
    by_loop = _length_padding(case, roles) if PAD_LENGTHS.is_on(case.context) else {}
    by_loop |= _head_padding(case, roles) if PAD_HEAD.is_on(case.context) else {}
    return case.has_mma(case.padded_bounds(case.padding(Rewrite(), by_loop)))


def _padded_attention(case: ProgramOp, rewrite: Rewrite, by_loop: dict[int, int]) -> Rewrite:
    """IREE often cannot distribute the padding of the queries beside its own mask of the keys."""
    padded = case.padding(rewrite, by_loop)
    queries = roles_of(case.op).m[-1]
    if is_ragged(case.padded_bounds(padded)[queries]):
        # IREE cannot vectorize the store that cuts the result back, if it masks the tile too.
        padded = case.padding(padded, {queries: masked_tile_side(case.op.bounds[queries])})
    masks_keys = is_ragged(case.padded_bounds(padded)[roles_of(case.op).k2[-1]])
    return padded._replace(fused=() if masks_keys else (_QUERY,))


def _both_lengths_ragged(case: ProgramOp, _: Rewrite) -> str | None:
    roles = _attention_roles(case)
    if roles and _length_padding(case, roles) and _gains_mma_by_padding(case, roles):
        return "IREE cannot mask the last tile of both the queries and the keys"
    return None


def _pad_lengths(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    roles = roles_of(case.op)
    by_loop = _length_padding(case, roles)
    text = f"{why}, so the queries are padded to a multiple of {by_loop[roles.m[-1]]}"
    if roles.k2[-1] in by_loop:
        text += f", and the keys to one of {by_loop[roles.k2[-1]]}, which the mask hides"
    return Change(_padded_attention(case, rewrite, by_loop), text)


PAD_LENGTHS: RewriteRule = Rule(
    key="rewrite.pad_lengths",
    harm="slow",
    kinds=(KIND,),
    detect=_both_lengths_ragged,
    fix=_pad_lengths,
    symptom="No config gives an attention MMA if its queries and its keys are both dynamic or "
    "ragged, as in a self-attention of length 197.",
    remedy="The queries are padded with zeros to a multiple of up to 64, or of 16 if `--input` "
    "gives no more than that. The result is cut back. If the attention has a mask, and may have "
    "over 128 keys, those are padded too, and the mask hides the new ones. It is left as it is if "
    "`--input` makes it so small that the launches would cost more.",
    example=("attention 1x2x197x197x64", "mi300x"),
)


def _odd_head(case: ProgramOp, _: Rewrite) -> str | None:
    roles = _attention_roles(case)
    if not (roles and (loops := _head_padding(case, roles)) and _gains_mma_by_padding(case, roles)):
        return None
    sizes = " or ".join(dict.fromkeys(str(case.op.bounds[loop]) for loop in loops))
    return f"a head of {sizes} does not fill whole intrinsics of the widest kind"


def _pad_head(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    by_loop = _head_padding(case, roles_of(case.op))
    padded = _padded_attention(case, rewrite, by_loop)
    sizes = dict.fromkeys(str(case.padded_bounds(padded)[loop]) for loop in by_loop)
    return Change(padded, f"{why}, so it is padded with zeros to {' and '.join(sizes)}")


PAD_HEAD: RewriteRule = Rule(
    key="rewrite.pad_head",
    harm="slow",
    kinds=(KIND,),
    detect=_odd_head,
    fix=_pad_head,
    symptom="An attention gets no MMA if its head is no multiple of 16, such as 40. With an odd "
    "multiple, such as 80, its loads are narrow, and it takes more than twice the time.",
    remedy="Q, K and V are padded with zeros to a head that is a multiple of 32, and the result is "
    "cut back. Ragged queries are then padded too. An odd multiple of 16 is padded only if there "
    "may be 256 keys or more.",
    example=("attention 1x2x256x256x40", "mi300x"),
)


def _has_few_filters(op: Op) -> bool:
    """Each tile of filters would gather the windows again, which soon costs more than a copy."""
    assert op.convolution is not None
    return extent(op.bounds, op.convolution.out_channels) <= _WIDEST_TILE


def _dynamic_convolution(case: ProgramOp, _: Rewrite) -> str | None:
    op, roles = case.op, case.op.convolution
    if not (roles and roles.out_channels and len(op.inputs) == 2 and DYNAMIC in op.bounds):
        return None
    if DYNAMIC in op.inputs[1].shape or not op.inputs[1].is_projected_permutation:
        return None
    if extent(op.bounds, roles.out_channels) <= FEW_ROWS:
        return None
    loops = (*roles.image, *roles.groups, *op.reductions)
    copied_mib = prod(abs(op.bounds[loop]) for loop in loops) * op.inputs[0].bits / 2**23
    if (copied_mib > IM2COL.value(case) and not _has_few_filters(op)) or case.has_mma(op.bounds):
        return None
    if not case.types_have_mma():
        return None
    return "IREE has no implicit GEMM for a convolution with a dynamic size"


def _gather_the_windows(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    assert case.op.convolution is not None
    window = spell_sizes(tuple(case.op.bounds[loop] for loop in case.op.convolution.window))
    if _has_few_filters(case.op):
        text = f"{why}, so a matmul gathers its {window} windows"
        return Change(rewrite._replace(im2col=True, fused=(0,)), text)
    text = f"{why}, so its {window} windows are copied out for a matmul"
    return Change(rewrite._replace(im2col=True), text)


IM2COL: RewriteRule = Rule(
    key="rewrite.im2col",
    value_type=CountOrOff,
    off=0,
    harm="slow",
    kinds=(KIND,),
    detect=_dynamic_convolution,
    fix=_gather_the_windows,
    symptom="A convolution with a dynamic batch or image gets MMA only if its other sizes are "
    "exactly aligned, and no padded config for it compiles.",
    remedy="A matmul on its windows takes its place (im2col). With up to 128 filters, the matmul "
    "gathers the windows itself. With more, a dispatch first copies them out, and the key is "
    "the most MiB that the copy of one static image may take.",
    example=("conv ?2x14x14x32 by 32x3x3 p1", "mi300x"),
)


RULES = (PAD_LENGTHS, PAD_HEAD, IM2COL)
