"""What the ops that share a kernel with a matmul or a convolution cost it."""

from iree_heur.heuristics.mma.case import Case
from iree_heur.model.graph import FILL, Graph, Op

# About how many instructions an element takes, from where compiled epilogues stop being unrolled.
INSTRUCTIONS = {
    "linalg.yield": 0,
    "arith.constant": 0,
    "arith.divf": 11,
    "math.exp": 18,
    **dict.fromkeys(("arith.maximumf", "arith.minimumf"), 5),  # they pass a NaN on
    **dict.fromkeys(("math.exp2", "math.log", "math.sqrt", "math.rsqrt"), 11),
    **dict.fromkeys(("math.erf", "math.tanh", "math.powf", "math.sin", "math.cos"), 30),
}
_MASKED_STORE, _MASKED_LOAD = 14, 6


def computed_operands(case: Case) -> tuple[bool, bool]:
    """Whether the kernel computes the GEMM's LHS, and its RHS, as by dequantizing."""
    lhs, rhs = (_is_computed(case, position) for position in (0, 1))
    conv = case.problem.conv
    return (rhs, lhs) if conv and conv.filter_is_lhs else (lhs, rhs)


def computes_init(case: Case) -> bool:
    """Whether the sums start from values that the kernel computes, such as a broadcast bias."""
    return case.problem.reads_init and _is_computed(case, -1)


def stores_init(case: Case) -> bool:
    """With no epilogue, computed initial values are made in the result's own buffer."""
    return computes_init(case) and not (case.fused and _followers(case.fused.graph))


def _is_computed(case: Case, position: int) -> bool:
    if case.fused is None or (root := case.fused.graph.root_op) is None:
        return False
    producer = root.operands[position].producer
    return producer is not None and _computes(case.fused.graph.nodes[producer])


def _computes(op: Op) -> bool:
    return op.is_linalg and op.name != FILL


def epilogue_instructions(case: Case, is_ragged: bool, adds_old_result: bool) -> int:
    """For each element of the result, in the ops that follow the root; 0 if there are none."""
    followers = _followers(case.fused.graph) if case.fused else []
    if not followers:
        return 0
    count = sum(INSTRUCTIONS.get(each.name, 1) for op in followers for each in op.body)
    count += adds_old_result
    if is_ragged:
        loads = sum(map(_whole_inputs, followers)) + adds_old_result
        count += _MASKED_STORE + _MASKED_LOAD * loads
    return count


def _followers(graph: Graph) -> list[Op]:
    return [] if graph.root is None else list(filter(_computes, graph.ops[graph.root + 1 :]))


def _whole_inputs(op: Op) -> int:
    """Inputs from memory with an element for each of the result's."""
    return sum(each.producer is None and op.is_permutation(each) for each in op.inputs)
