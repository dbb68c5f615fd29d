"""Our own rules for ops whose results are divided among threads. `upstream` has them off."""

from math import prod

from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan
from iree_heur.heuristics.vector_distribute.reduction import ARG_COMPARE
from iree_heur.model.problem import extent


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


def unstepped_row(case: Case) -> str | None:
    """Why a thread cannot have the rows of an arg_compare: here it can only take them whole."""
    length = extent(case.bounds, case.root.reductions)
    if case.root.name == ARG_COMPARE and 0 < case.rules.unstepped_row < length:
        return f"one thread would hold all {length:,} elements of a row, so it takes one at a time"
    return None
