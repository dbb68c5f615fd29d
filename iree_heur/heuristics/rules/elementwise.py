"""Rules for ops of which each thread has its own results, or which are left to a single thread."""

from math import prod
from typing import Annotated, Protocol

from iree_heur.heuristics.rules.reduction import on_one_lane
from iree_heur.heuristics.rules.rule import Change, Rule, Use
from iree_heur.heuristics.stock.elementwise.case import ElementwiseCase, ElementwisePlan
from iree_heur.heuristics.stock.reduction import sizing, stored
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan
from iree_heur.heuristics.stock.reduction.strategy import Reduction, read_case
from iree_heur.heuristics.strategy import AnyCase, NotApplicable
from iree_heur.heuristics.tables import Range
from iree_heur.model.graph import ARG_COMPARE, GENERIC, Graph
from iree_heur.model.problem import DYNAMIC, bit_width, extent
from iree_heur.model.trace import Trace

Elements = Annotated[int, Range(0, 2**40)]
_WORD_BITS = 32
_MOST_CONVERTED = 128  # elements that a thread first computes or unpacks, and then reduces


class HasGraph(AnyCase, Protocol):
    @property
    def graph(self) -> Graph: ...


def can_share_rows(case: HasGraph) -> bool:
    try:
        return read_case(case.graph, case.context, Trace()) is not None
    except NotApplicable:
        return False


def sharing_rows(case: HasGraph, why: str) -> Use:
    """The reduction strategy, which masks its last step. An arg_compare cannot, so it is walked."""
    root = case.graph.root_op
    return Use("reduction", why, on_one_lane if root and root.name == ARG_COMPARE else _shared)


def _shared(case: ReductionCase) -> ReductionPlan:
    plan = Reduction().plan(case)._replace(tiles_stored=True)
    shared = case.root.bounds[case.root.reductions[-1]]
    if shared == DYNAMIC or plan.masked or shared % case.target.subgroup_size == 0:
        return plan
    # The loops around it are dynamic, or make up a whole multiple. Few lanes would divide this one.
    return plan._replace(threads=sizing.threads_with_a_mask(case, plan.loads), masked=True)


def share_rows(case: HasGraph, plan: object, why: str) -> Use:
    return sharing_rows(case, why)


def _unstepped_row(case: ElementwiseCase, plan: ElementwisePlan) -> str | None:
    length = extent(case.bounds, case.root.reductions)
    if case.root.name == ARG_COMPARE and length > UNSTEPPED_ROW.value(case):
        why = f"one thread would hold all {length:,} elements of a row, so it takes one at a time"
        return why if can_share_rows(case) else None
    return None


UNSTEPPED_ROW: Rule[ElementwiseCase, ElementwisePlan] = Rule(
    key="elementwise.unstepped_row",
    value_type=Elements,
    off=0,
    harm="spill",
    kinds=("elementwise",),
    detect=_unstepped_row,
    fix=share_rows,
    symptom="An `arg_compare` that is left to single threads gets no step. It goes through "
    "scratch, or stalls the compiler.",
    remedy="If a row is longer than the key's value, one lane walks it, on VectorDistribute.",
    example=("rules/unstepped_row.mlir", "mi300x"),
)


def _whole_rows(case: ElementwiseCase, plan: ElementwisePlan) -> str | None:
    """Only the root gets a reduction step, so any other op takes its rows as one vector."""
    graph, root = case.graph, case.root
    others = [op for op in graph.ops if op is not root and op.reductions]
    if root.reductions and stored.producers(graph):
        others.append(root)
    rows = prod(filter(None, plan.thread))
    for op in sorted(others, key=lambda op: -extent(op.bounds, op.reductions)):
        length = extent(op.bounds, op.reductions)
        most = WHOLE_ROWS.value(case)
        is_packed = rows > 1 and any(operand.bits < _WORD_BITS for operand in op.inputs)
        if is_packed or any(operand.source == GENERIC for operand in op.inputs):
            most = min(most, _MOST_CONVERTED)
        is_too_many = len(op.reductions) > 1 or rows * length > most
        if (length == DYNAMIC or is_too_many) and can_share_rows(case):
            count = "any number of" if length == DYNAMIC else f"{rows} x {length:,}"
            return f"one thread would hold {count} elements, so threads share each row"
    return None


WHOLE_ROWS: Rule[ElementwiseCase, ElementwisePlan] = Rule(
    key="elementwise.whole_rows",
    value_type=Elements,
    off=0,
    harm="spill",
    kinds=("elementwise",),
    detect=_whole_rows,
    fix=share_rows,
    symptom="A thread that has a softmax or a fused layer norm to itself takes whole rows as one "
    "vector, since only the root gets a step. So does one whose sum has a producer that is also "
    "stored. That spills or fails, or the compiler does not finish.",
    remedy="If a thread would hold more elements than the key's value, threads share each row. "
    "So they do for over 128 elements that the kernel computes, or that lie in several rows of a "
    "type under 32 bits, and for rows that are dynamic or span several loops.",
    example=("softmax 4x50257", "mi300x"),
)


def _steps_through_a_held_row(case: ElementwiseCase, plan: ElementwisePlan) -> str | None:
    nodes, root = case.graph.nodes, case.root
    computed = (nodes[one.producer] for one in root.inputs if one.producer is not None)
    if not (root.reductions and any(op.is_linalg and len(set(op.users)) > 1 for op in computed)):
        return None
    step, length = plan.reduction[root.reductions[-1]], case.bounds[root.reductions[-1]]
    is_one_vector = prod(filter(None, plan.thread)) == 1 and length <= _MOST_CONVERTED
    if is_one_vector and step < length and step.bit_count() > 1:
        return f"steps of {step} would be picked out of a computed row through scratch"
    return None


def _take_one_step(
    case: ElementwiseCase, plan: ElementwisePlan, why: str
) -> Change[ElementwisePlan]:
    loop = case.root.reductions[-1]
    return Change(_with_step(plan, loop, case.bounds[loop]), f"{why}, so it is taken whole")


def _with_step(plan: ElementwisePlan, loop: int, step: int) -> ElementwisePlan:
    return plan._replace(reduction=(*plan.reduction[:loop], step, *plan.reduction[loop + 1 :]))


HELD_ROW = Rule(
    key="elementwise.held_row",
    harm="spill",
    kinds=("elementwise",),
    detect=_steps_through_a_held_row,
    fix=_take_one_step,
    symptom="A thread holds its one computed row as a vector if that has at most 128 elements and "
    "a later op reads it too, as in a norm at O3. A step that is no power of two may then be "
    "picked out of it through scratch.",
    remedy="The thread sums the row in one step.",
    example=("rules/held_row.mlir", "gfx1100"),
    releases=("3.14",),
)


def _word_step(case: ElementwiseCase) -> int:
    loop = case.root.reductions[-1]
    narrow = (operand for operand in case.root.inputs if 1 < operand.bits < 8)
    widths = [operand.bits for operand in narrow if loop in operand.loops]
    return _WORD_BITS // min(widths, default=_WORD_BITS)


def _part_of_a_word(case: ElementwiseCase, plan: ElementwisePlan) -> str | None:
    if not (case.root.is_linalg and case.root.reductions):
        return None
    loop, step = case.root.reductions[-1], _word_step(case)
    if 0 < plan.reduction[loop] < step and case.bounds[loop] % step == 0:
        return "a thread would pick part of a word out through scratch"
    return None


def _take_whole_words(
    case: ElementwiseCase, plan: ElementwisePlan, why: str
) -> Change[ElementwisePlan]:
    loop, step = case.root.reductions[-1], _word_step(case)
    return Change(_with_step(plan, loop, step), f"{why}, so it takes {step} elements at a time")


WHOLE_WORDS = Rule(
    key="elementwise.whole_words",
    harm="spill",
    kinds=("elementwise",),
    detect=_part_of_a_word,
    fix=_take_whole_words,
    symptom="A thread that walks 4-bit elements four at a time picks them out through scratch.",
    remedy="It takes a 32-bit word at a time.",
    example=("100x64x32 mxfp4", "mi355x"),
)


def _lone_row_overflows(case: HasGraph, plan: object) -> str | None:
    """The default pipeline keeps what passes between the ops in shared memory."""
    ops, root, limit = case.graph.ops, case.graph.root_op, case.context.target.shared_bytes
    if root is None or root.parallel or not root.is_linalg:
        return None
    passed_on = {
        (position, use.result)
        for position, op in enumerate(ops)
        for use in op.uses
        if use.user < len(ops)
    }
    types = [ops[position].results[result] for position, result in passed_on]
    static = (kind for kind in types if DYNAMIC not in kind.shape)
    bits = sum(prod(kind.shape) * bit_width(kind.element) for kind in static)
    if bits <= 8 * limit or not can_share_rows(case):
        return None
    needed = f"{bits // 8:,} of {limit:,} B"
    return f"one thread would need {needed} of shared memory, so threads share it"


LONE_ROW = Rule(
    key="reduction.lone_row",
    harm="no_compile",
    kinds=("catch_all",),
    detect=_lone_row_overflows,
    fix=share_rows,
    symptom="A norm of one row of odd length gets one thread, whose intermediate values overflow "
    "shared memory.",
    remedy="Threads share the row.",
    example=("rules/lone_row.mlir", "mi300x"),
)

RULES = (UNSTEPPED_ROW, WHOLE_ROWS, HELD_ROW, WHOLE_WORDS, LONE_ROW)
