"""The rule that gives the matrix units to a matmul with a dynamic size."""

from iree_heur.heuristics.context import SelectionContext, StandIn
from iree_heur.heuristics.rules.rule import Refusal, Rule, Use
from iree_heur.heuristics.tables import CountOrOff
from iree_heur.model.graph import Op
from iree_heur.model.problem import DYNAMIC, Problem, extent

_SMALLEST_TILE = 16
# For an outer dynamic loop, such as a batch. A small odd size is neither padded nor divided, so a
# tile takes one step of it.
_OUTER_SIZE, _LARGEST_OUTER_SIZE = 7, 31

# With so many results, a reduction's config takes as long as the matrix units do, whose few
# workgroups wait for each step of a deep K. Their start costs as much as this much of K.
_EVEN_RESULTS, _EVEN_RESULTS_A_UNIT, _START_IN_TERMS = 4500, 16, 400
_COST_OF_A_STRIDE = 8  # the lanes of a reduction then each read another cache line


def is_faster_as_a_reduction(op: Op, context: SelectionContext) -> bool:
    """Of a matmul at the sizes of --input. IREE gives it a workgroup for each result."""
    depth = extent(op.bounds, op.reductions)
    if depth <= 0 or depth % context.target.subgroup_size:
        return False
    is_strided = any(operand.loops[-1] not in op.reductions for operand in op.inputs)
    results = extent(op.bounds, op.parallel) * (_COST_OF_A_STRIDE if is_strided else 1)
    even = _EVEN_RESULTS + _EVEN_RESULTS_A_UNIT * context.compute_units
    return results * depth < even * (depth + _START_IN_TERMS)


def _has_few_results(refusal: Refusal) -> bool:
    root, expected = refusal.dispatch.graph.root_op, refusal.dispatch.expected_bounds
    if not (root and root.contraction and len(expected) == len(root.bounds)):
        return False
    # IREE makes no reduction of it if only a batch is dynamic, or if it has two loops to tile.
    sizes = [root.bounds[loop] for loop in root.contraction.m + root.contraction.n]
    if DYNAMIC not in sizes or sum(size > 1 for size in sizes) >= 2:
        return False
    return is_faster_as_a_reduction(root._replace(bounds=expected), refusal.context)


def _dynamic_matmul(refusal: Refusal, _: None) -> str | None:
    problem = refusal.dispatch.problem
    if not (isinstance(problem, Problem) and problem.operation == "gemm" and problem.loops):
        return None
    if not refusal.context.options.use_tile_and_fuse_matmul:
        return None
    # IREE would pad a dynamic K to its upper bound, often 2**53, and the kernel would never end.
    if any(problem.bounds[loop] == DYNAMIC for loop in problem.loops.k):
        return None
    has_roles = problem.loops.m and problem.loops.n and problem.loops.k
    if has_roles and DYNAMIC in problem.bounds and refusal.context.target.intrinsics:
        if refusal.dispatch.expected_bounds and _has_few_results(refusal):
            return None
        return "a padded tile serves for a dynamic size too"
    return None


def _likely_size(refusal: Refusal, loop: int, otherwise: int) -> int:
    """What the user gave with --input, or else `otherwise` within the program's own bound."""
    problem, expected = refusal.dispatch.problem, refusal.dispatch.expected_bounds
    assert isinstance(problem, Problem)
    if len(expected) == len(problem.bounds):
        return expected[loop]
    bound = problem.upper_bounds[loop] if problem.upper_bounds else DYNAMIC
    return otherwise if bound == DYNAMIC else min(bound, otherwise)


def _pad_for_any_size(refusal: Refusal, _: None, why: str) -> Use:
    """Each size is odd, so the tile is padded, and every rule for a ragged tile applies."""
    problem = refusal.dispatch.problem
    assert isinstance(problem, Problem) and problem.loops
    innermost = {role[-1] for role in (problem.loops.m, problem.loops.n)}

    def stand_in(loop: int) -> int:
        if loop in innermost:
            size = max(_likely_size(refusal, loop, DYNAMIC_SIZE.value(refusal)), _SMALLEST_TILE)
        else:
            size = min(max(_likely_size(refusal, loop, _OUTER_SIZE), 1), _LARGEST_OUTER_SIZE)
        return (size - 1) | 1

    bounds = tuple(
        stand_in(loop) if size == DYNAMIC else size for loop, size in enumerate(problem.bounds)
    )
    text = f"{why}; it is sized as for {problem._replace(bounds=bounds).describe()}"
    return Use("matmul", text, stand_in=StandIn(bounds, problem.bounds))


DYNAMIC_SIZE: Rule[Refusal, None] = Rule(
    key="mend.dynamic_size",
    value_type=CountOrOff,
    off=0,
    harm="slow",
    kinds=("refused_matmul",),
    detect=_dynamic_matmul,
    fix=_pad_for_any_size,
    symptom="A matmul gets no MMA if its innermost M or N is dynamic, or if it has any dynamic "
    "size and is not aligned.",
    remedy="It gets a padded tile, which is right at every size. The tile is the "
    "one that the policy would choose for the sizes of `--input`. Without those it is sized for "
    "the key's value, or for the program's own upper bound if that is less. If `--input` gives it "
    "only a few thousand results, and stock makes it a reduction, it keeps that config, which is "
    "then faster. A dynamic K needs [`rewrite.pad_depth`](#rewritepad_depth).",
    example=("?512x1536x576 tB", "mi300x"),
)


RULES = (DYNAMIC_SIZE,)
