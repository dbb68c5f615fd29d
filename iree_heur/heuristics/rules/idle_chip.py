"""Rules for sums that leave most of the chip, or most of each cache line, unused."""

from typing import Annotated

from iree_heur.heuristics.context import StandIn
from iree_heur.heuristics.rules.elementwise import can_share_rows, share_rows
from iree_heur.heuristics.rules.program_op import KIND, ProgramOp
from iree_heur.heuristics.rules.rule import Change, Rule, Use
from iree_heur.heuristics.stock.attention.case import roles_of
from iree_heur.heuristics.stock.elementwise.case import ElementwiseCase, ElementwisePlan
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan
from iree_heur.heuristics.tables import CountOrOff, Range
from iree_heur.model.graph import ATTENTIONS, Op
from iree_heur.model.problem import DYNAMIC, ceil_div, extent
from iree_heur.model.rewrite import Rewrite, Split

_NEARLY_A_TILE = 15  # rows; it is odd, so that the tile is padded
_LEAST_MATRIX_SIDE = 64
# The terms for which a workgroup takes about as long as a launch does, by who adds them up.
_TERMS_IN_A_LAUNCH = {"mma": 512, "vector_distribute": 512, "reduction": 16384}
_TERMS_OF_ONE_THREAD = 32
_LEAST_PARTS = 4
_KEYS_IN_A_PART, _KEY_TILE, _MOST_KEY_PARTS = 256, 64, 32
_WAVES = 2  # of workgroups, to hide one another's latency


def _matrix_read_by_columns(case: ReductionCase, plan: ReductionPlan) -> str | None:
    root, roles = case.root, case.root.contraction
    if case.target.is_nvidia or not (roles and roles.m and roles.n and len(root.inputs) == 2):
        return None
    if DYNAMIC in root.bounds or extent(root.bounds, roles.m) > _NEARLY_A_TILE:
        return None
    if min(extent(root.bounds, role) for role in (roles.n, roles.k)) < _LEAST_MATRIX_SIDE:
        return None
    if root.inputs[1].loops[-1] not in roles.n:
        return None
    return "its lanes would each read another row of the matrix, and use little of each cache line"


def _pad_the_vector(case: ReductionCase, plan: ReductionPlan, why: str) -> Use:
    assert case.root.contraction is not None
    bounds = list(case.root.bounds)
    bounds[case.root.contraction.m[-1]] = _NEARLY_A_TILE
    text = f"{why}, so the vector is padded to a tile of the matrix units"
    return Use("matmul", text, stand_in=StandIn(tuple(bounds), case.root.bounds), or_stay=True)


STRIDED_MATVEC: Rule[ReductionCase, ReductionPlan] = Rule(
    key="reduction.strided_matvec",
    harm="slow",
    kinds=("reduction",),
    detect=_matrix_read_by_columns,
    fix=_pad_the_vector,
    symptom="A matvec's lanes lie along K. If the matrix is contiguous along N, as in a decode "
    "step from PyTorch, each lane reads another cache line, and a few workgroups do all the work.",
    remedy="On AMD targets, the vector is padded to a tile of 16 rows, and the matrix is copied in "
    "whole lines as for any matmul.",
    example=("rules/strided_matvec.mlir", "mi300x"),
)


def _few_long_rows(case: ElementwiseCase, plan: ElementwisePlan) -> str | None:
    root, target = case.root, case.context.target
    if target.is_nvidia or not (root.is_linalg and root.reductions) or DYNAMIC in root.bounds:
        return None
    rows, length = extent(root.bounds, root.parallel), extent(root.bounds, root.reductions)
    if length <= FEW_ROWS.value(case):
        return None
    shared = root.reductions[-1]
    summed = (operand for operand in root.inputs if shared in operand.loops)
    is_contiguous = all(operand.loops[-1] == shared for operand in summed)
    if not is_contiguous or rows * 2 > case.context.compute_units * target.subgroup_size:
        return None
    why = f"{rows:,} threads would each walk {length:,} elements, so threads share each row"
    return why if can_share_rows(case) else None


FEW_ROWS: Rule[ElementwiseCase, ElementwisePlan] = Rule(
    key="elementwise.few_rows",
    value_type=CountOrOff,
    off=0,
    harm="slow",
    kinds=("elementwise",),
    detect=_few_long_rows,
    fix=share_rows,
    symptom="A reduction gets one thread for each row, however few they are, if their length is no "
    "multiple of the subgroup size, or if its outermost loop is reduced, as in a batch norm.",
    remedy="On AMD targets, threads share each contiguous row that is longer than the key's value, "
    "if the rows would not give half of the compute units a subgroup.",
    example=("rules/few_rows.mlir", "mi300x"),
)


def _is_a_sum(op: Op) -> bool:
    """Whether the body ends by adding something to the old result, which it reads nowhere else."""
    if not (op.is_linalg and op.reductions and len(op.body) > 1):
        return False
    old, last = len(op.operands) - 1, op.body[-2]
    uses = [value for statement in op.body for value in statement.operands]
    is_yielded = op.body[-1].operands == (len(op.operands) + len(op.body) - 2,)
    if not (is_yielded and last.name in ("arith.addf", "arith.addi")):
        return False
    has_index = any(statement.name == "linalg.index" for statement in op.body)
    return old in last.operands and uses.count(old) == 1 and not has_index


def _can_be_split(op: Op) -> bool:
    if not _is_a_sum(op) or DYNAMIC in op.bounds or 0 in op.bounds:
        return False
    is_plain = all(operand.is_projected_permutation for operand in op.operands)
    return is_plain and all(operand.bits >= 8 for operand in op.operands)


def split_into(op: Op, parts: int) -> Split | None:
    """Along the outermost loop that has such equal parts."""
    for loop in op.reductions if _can_be_split(op) else ():
        if op.bounds[loop] % parts == 0 and _keeps_alignment(op, loop, parts):
            return Split(loop, parts)
    return None


def _best_split(case: ProgramOp) -> tuple[Split, int] | None:
    """Also gives the workgroups of the policy's config for the whole sum."""
    op = case.op
    if not _can_be_split(op):
        return None
    depth, units = extent(op.bounds, op.reductions), case.context.compute_units
    if depth < _TERMS_OF_ONE_THREAD * SPLIT_REDUCTION.value(case):
        return None
    kind, _, workgroups = case.outcome(op.bounds)
    if kind not in _TERMS_IN_A_LAUNCH and _will_be_shared(case):
        kind, workgroups = "reduction", extent(op.bounds, op.parallel)
    terms = _TERMS_IN_A_LAUNCH.get(kind, _TERMS_OF_ONE_THREAD)
    if not workgroups or workgroups * 2 > units or depth < terms * SPLIT_REDUCTION.value(case):
        return None
    most = min(ceil_div(_WAVES * units, workgroups), depth // terms)
    # The second step has one thread for each result, so it must not be the longer one.
    most = min(most, max(int(depth**0.5), _TERMS_OF_ONE_THREAD))
    splits = (split_into(op, parts) for parts in range(most, _LEAST_PARTS - 1, -1))
    best = next(filter(None, splits), None)
    return best and (best, workgroups)


def _will_be_shared(case: ProgramOp) -> bool:
    """Threads share the rows if those are contiguous."""
    op, loops = case.op, max((operand.loops for operand in case.op.inputs), key=len, default=())
    return bool(loops) and loops[-1] in op.reductions


def _keeps_alignment(op: Op, loop: int, parts: int) -> bool:
    """A part of the innermost loop stays a multiple of 64, or of as much as the whole is."""
    size = op.bounds[loop]
    return loop != op.reductions[-1] or size // parts % min(size & -size, 64) == 0


def _deep_sum_on_few_workgroups(case: ProgramOp, rewrite: Rewrite) -> str | None:
    if rewrite != Rewrite() or (found := _best_split(case)) is None:
        return None
    depth, units = extent(case.op.bounds, case.op.reductions), case.context.compute_units
    return f"sums of {depth:,} terms would keep {found[1]} of {units} compute units busy"


def _split(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    found = _best_split(case)
    assert found is not None
    text = f"{why}, so each is split into {found[0].parts} parts, which a second step adds up"
    return Change(rewrite._replace(split=found[0]), text)


SPLIT_REDUCTION: Rule[ProgramOp, Rewrite] = Rule(
    key="rewrite.split_reduction",
    value_type=CountOrOff,
    off=0,
    harm="slow",
    kinds=(KIND,),
    detect=_deep_sum_on_few_workgroups,
    fix=_split,
    symptom="A deep sum with few results, such as a weight's gradient, gives at most half of the "
    "compute units a workgroup, even with the policy's own tile.",
    remedy="A static sum is split into as many parts as give each compute unit two workgroups, and "
    "a second dispatch adds them up, in the same type. It must take about as long as the key's "
    "number of launches: a launch counts as 512 terms on the matrix units, 16,384 where threads "
    "share a row, and 32 for one thread.",
    example=("16x768x16384 tA", "mi300x"),
)


def _best_split_of_keys(case: ProgramOp) -> tuple[Split, int] | None:
    """Also gives the workgroups of the policy's config for all the keys."""
    op = case.op
    if op.name not in ATTENTIONS or DYNAMIC in op.bounds or not all((roles := roles_of(op))[2:]):
        return None
    # IREE scales the sums of an attention in 8 bits, and only undoes that as it normalizes.
    if any(operand.bits not in (16, 32) for operand in (*op.inputs[:3], *op.inits)):
        return None
    loop, keys = roles.k2[0], extent(op.bounds, roles.k2)
    if keys < SPLIT_KEYS.value(case):
        return None
    _, has_mma, workgroups = case.outcome(op.bounds)
    if not workgroups or workgroups * 2 > case.context.compute_units:
        return None
    most = min(ceil_div(_WAVES * case.context.compute_units, workgroups), _MOST_KEY_PARTS)
    for parts in range(min(most, keys // _KEYS_IN_A_PART), _LEAST_PARTS - 1, -1):
        bounds = (*op.bounds[:loop], op.bounds[loop] // parts, *op.bounds[loop + 1 :])
        is_whole = op.bounds[loop] % parts == 0 and extent(bounds, roles.k2) % _KEY_TILE == 0
        if is_whole and case.has_mma(bounds) == has_mma:
            return Split(loop, parts), workgroups
    return None


def _many_keys_on_few_workgroups(case: ProgramOp, rewrite: Rewrite) -> str | None:
    if rewrite != Rewrite() or (found := _best_split_of_keys(case)) is None:
        return None
    keys, units = extent(case.op.bounds, roles_of(case.op).k2), case.context.compute_units
    return f"{found[1]} workgroups would each walk {keys:,} keys, on {units} compute units"


def _split_keys(case: ProgramOp, rewrite: Rewrite, why: str) -> Change[Rewrite]:
    found = _best_split_of_keys(case)
    assert found is not None
    text = f"{why}, so the keys are split into {found[0].parts} parts, which a second step merges"
    return Change(rewrite._replace(split=found[0]), text)


SPLIT_KEYS: Rule[ProgramOp, Rewrite] = Rule(
    key="rewrite.split_keys",
    value_type=Annotated[int, Range(0, 2**40)],
    off=0,
    harm="slow",
    kinds=(KIND,),
    detect=_many_keys_on_few_workgroups,
    fix=_split_keys,
    symptom="An attention with few queries and heads, as when decoding over a long cache, gives at "
    "most half of the compute units a workgroup, and each of those walks all the keys.",
    remedy="A static attention with at least the key's number of keys is split into up to 32 parts "
    "of at least 256 keys. A second dispatch merges their results, in f32. A dynamic cache is not "
    "split, since it would have to be copied to make its parts equal.",
    example=("attention 1x2x1x4096x64", "mi300x"),
)

RULES = (STRIDED_MATVEC, FEW_ROWS, SPLIT_REDUCTION, SPLIT_KEYS)
