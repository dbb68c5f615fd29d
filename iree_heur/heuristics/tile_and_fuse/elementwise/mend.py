"""Our own rules for ops whose results are divided among threads. `upstream` has them off."""

from math import prod

from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan
from iree_heur.heuristics.vector_distribute.reduction import ARG_COMPARE
from iree_heur.model.problem import extent
from iree_heur.model.trace import Trace

_WORD_BITS = 32
_SIGNIFICANT_BITS = {"bf16": 8, "f16": 11}


def whole_rows(case: Case, plan: Plan) -> str | None:
    """Why a thread cannot have rows to itself.

    Only the root gets a reduction step, so any other reduction takes them as one vector.
    """
    others = (op for op in case.graph.ops if op is not case.root)
    longest = max((extent(op.bounds, op.reductions) for op in others if op.reductions), default=0)
    rows = prod(filter(None, plan.thread))
    if 0 < case.rules.whole_rows < rows * longest:
        return f"one thread would hold {rows} x {longest:,} elements, so threads share each row"
    return None


def narrow_sums(case: Case) -> str | None:
    """Why a thread cannot add up a row alone: a term is then under half a step of its sum."""
    for op in case.graph.ops if case.rules.narrow_sums else ():
        if op.reductions and op.is_linalg and not op.contraction:
            element, length = op.inits[0].element, extent(op.bounds, op.reductions)
            adds = any(each.name == "arith.addf" for each in op.body)
            if adds and length > 2 ** _SIGNIFICANT_BITS.get(element, 64):
                return f"one thread's {element} sum of {length:,} terms would stop growing"
    return None


def in_whole_words(case: Case, plan: Plan, trace: Trace) -> Plan:
    if not (case.rules.whole_words and case.root.is_linalg and case.root.reductions):
        return plan
    loop = case.root.reductions[-1]
    widths = [each.bits for each in case.root.inputs if 1 < each.bits < 8 and loop in each.loops]
    step = _WORD_BITS // min(widths, default=_WORD_BITS)
    if not 0 < plan.reduction[loop] < step or case.bounds[loop] % step:
        return plan
    why = "a thread would pick part of a word out through scratch"
    trace.mend("whole_words", f"{why}, so it takes {step} elements at a time")
    return plan._replace(reduction=(*plan.reduction[:loop], step, *plan.reduction[loop + 1 :]))


def unstepped_row(case: Case) -> str | None:
    """Why a thread cannot have the rows of an arg_compare: here it can only take them whole."""
    length = extent(case.bounds, case.root.reductions)
    if case.root.name == ARG_COMPARE and 0 < case.rules.unstepped_row < length:
        return f"one thread would hold all {length:,} elements of a row, so it takes one at a time"
    return None
