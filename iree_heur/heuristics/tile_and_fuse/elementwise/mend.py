"""Our own rules for ops whose results are divided among threads. `upstream` has them off."""

from math import prod

from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan
from iree_heur.heuristics.tile_and_fuse.elementwise.tiling import reduction_step
from iree_heur.model.problem import extent
from iree_heur.model.trace import Trace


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


def mended(case: Case, plan: Plan, trace: Trace) -> Plan:
    """IREE gives an arg_compare no reduction step, which makes each row one vector."""
    steps = list(plan.reduction)
    for loop in case.root.reductions:
        length = case.bounds[loop]
        if 0 < case.rules.unstepped_row < length and not steps[loop]:
            steps[loop] = reduction_step(case, length)
            why = f"one thread would hold all {length:,} elements of a row"
            trace.mend("unstepped_row", f"{why}, so it takes {steps[loop]} at a time")
    return plan._replace(reduction=tuple(steps))
