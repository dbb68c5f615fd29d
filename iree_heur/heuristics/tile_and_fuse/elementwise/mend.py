"""Our own rule for ops whose results are divided among threads. `upstream` has it off."""

from iree_heur.heuristics.tile_and_fuse.elementwise.case import Case, Plan
from iree_heur.heuristics.tile_and_fuse.elementwise.tiling import reduction_step
from iree_heur.model.problem import DYNAMIC
from iree_heur.model.trace import Trace


def mended(case: Case, plan: Plan, trace: Trace) -> Plan:
    """IREE gives an arg_compare no reduction step, which makes each row one vector."""
    steps = list(plan.reduction)
    for loop in case.root.reductions:
        length = case.bounds[loop]
        if case.rules.always_step and not steps[loop] and length != DYNAMIC:
            steps[loop] = reduction_step(case, length)
            why = f"one thread would hold all {length:,} elements of a row"
            trace.mend("always_step", f"{why}, so it takes {steps[loop]} at a time")
    return plan._replace(reduction=tuple(steps))
