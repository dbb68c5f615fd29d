"""Rules that pad a matmul in the program, where a padded config cannot serve, or is slow."""

from iree_heur.heuristics.rules.attention_masks import is_ragged, masked_tile_side
from iree_heur.heuristics.rules.dynamic_matmul import is_faster_as_a_reduction
from iree_heur.heuristics.rules.program_op import KIND, ProgramOp
from iree_heur.heuristics.rules.rewrites import FEW_ROWS, RewriteRule
from iree_heur.heuristics.rules.rule import Change, Rule
from iree_heur.model.problem import DYNAMIC, extent
from iree_heur.model.rewrite import Rewrite

_DEPTH_BLOCK = 64
_DEEP = 256  # with a shorter K, slow loads cost less than the fusion that padding prevents
# Loading an element at a time costs a launch's time if a tile of so many results has so many terms.
_RESULTS_IN_A_TILE, _TERMS_IN_A_LAUNCH = 1024, 300


def _sides(case: ProgramOp) -> list[int]:
    """The innermost M and N of a matmul that could fill an intrinsic; empty for any other op."""
    op, roles = case.op, case.op.contraction
    if not (roles and roles.m and roles.n and roles.k and len(op.inputs) == 2):
        return []
    sides = [roles.m[-1], roles.n[-1]]
    return [] if any(0 <= op.bounds[loop] <= FEW_ROWS for loop in sides) else sides


def _in_whole_tiles(case: ProgramOp, loops: list[int]) -> dict[int, int]:
    bounds = case.op.bounds
    return {loop: masked_tile_side(bounds[loop]) for loop in loops if is_ragged(bounds[loop])}


def _padded(
    case: ProgramOp, rewrite: Rewrite, by_loop: dict[int, int], why: str
) -> Change[Rewrite]:
    """Along a padded axis each load is of one element, and each tile of the result repeats it.

    So an operand that is contiguous along such an axis is copied first, unless the matmul is small.
    """
    is_small = False
    if op := case.expected:
        rounds = extent(op.bounds, op.parallel) / _RESULTS_IN_A_TILE / case.context.compute_units
        is_small = extent(op.bounds, op.reductions) * max(rounds, 1) < _TERMS_IN_A_LAUNCH
    fused = (
        number
        for number, operand in enumerate(case.op.inputs)
        if is_small or operand.loops[-1] not in by_loop
    )
    padded = case.padding(rewrite, by_loop)._replace(fused=tuple(fused))
    return Change(padded, f"{why}, so the operands are padded to whole tiles")


def _depth_padding(case: ProgramOp) -> dict[int, int]:
    """A padded config would pad K too, so M and N must be aligned as well."""
    op, sides = case.op, _sides(case)
    if not (sides and op.contraction) or extent(op.bounds, op.reductions) != DYNAMIC:
        return {}
    depth = op.contraction.k[-1]
    blocks = {depth: _DEPTH_BLOCK} if op.bounds[depth] == DYNAMIC else {}
    return _in_whole_tiles(case, [*sides, depth]) | blocks


def _dynamic_depth(case: ProgramOp, rewrite: Rewrite) -> str | None:
    if not (by_loop := _depth_padding(case)) or case.has_mma(case.op.bounds):
        return None
    if not case.has_mma(case.padded_bounds(case.padding(rewrite, by_loop))):
        return None
    return "IREE would pad a dynamic K to its upper bound"


def _pad_depth(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    return _padded(case, rewrite, _depth_padding(case), why)


PAD_DEPTH: RewriteRule = Rule(
    key="rewrite.pad_depth",
    harm="slow",
    kinds=(KIND,),
    detect=_dynamic_depth,
    fix=_pad_depth,
    symptom="A matmul with a dynamic K gets no MMA. A padded config compiles, but IREE pads K to "
    "its upper bound, often 2⁵³, and the kernel never ends. VectorDistribute can mask K, but it "
    "then loads an element at a time, and spills on RDNA.",
    remedy="K is cut into blocks of 64, with zeros in the last. A ragged M or N is padded too, and "
    "the result is cut back as it is stored. The matmul pads an operand as it reads it. One that "
    "is contiguous along a padded axis is copied first, unless `--input` makes the matmul so small "
    "that the launch would cost more.",
    example=("40x200x?100", "mi300x"),
)


def _dynamic_rows(case: ProgramOp, rewrite: Rewrite) -> str | None:
    op, sides = case.op, _sides(case)
    contiguous = (operand.loops[-1] for operand in op.inputs) if sides else ()
    if not any(loop in sides and op.bounds[loop] == DYNAMIC for loop in contiguous):
        return None
    if extent(op.bounds, op.reductions) < _DEEP or not case.has_mma(op.bounds):
        return None
    if case.expected and is_faster_as_a_reduction(case.expected, case.context):
        return None
    return "a padded config would test each element of an operand whose rows have a dynamic length"


def _pad_rows(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    return _padded(case, rewrite, _in_whole_tiles(case, _sides(case)), why)


PAD_ROWS: RewriteRule = Rule(
    key="rewrite.pad_rows",
    harm="slow",
    kinds=(KIND,),
    detect=_dynamic_rows,
    fix=_pad_rows,
    symptom="If an operand of a matmul is contiguous along a dynamic M or N, a padded config loads "
    "it an element at a time, each behind a branch.",
    remedy="If K is at least 256, M and N are padded in the program, as "
    "[`rewrite.pad_depth`](#rewritepad_depth) does.",
    example=("512x?200x1024", "mi300x"),
)

RULES = (PAD_DEPTH, PAD_ROWS)
