"""Our own rules for reductions. `upstream` has them all off."""

from math import prod

from iree_heur.heuristics.occupancy import register_budget
from iree_heur.heuristics.vector_distribute.reduction.case import ARG_COMPARE, Case, Plan
from iree_heur.model.problem import DYNAMIC, ceil_div
from iree_heur.model.trace import Trace

_REGISTER_BITS = 32
_ADDRESS_REGISTERS = 24  # what compiled matvecs take besides their products


def whole_row(case: Case, rows: int) -> str | None:
    """Why a thread cannot have this many rows to itself: a fused op maps them as one vector."""
    longest = 0
    for member in case.members:
        op = member.op
        sizes = [size for size, row in zip(op.bounds, member.rows, strict=True) if row is None]
        if not op.reductions and DYNAMIC not in sizes:
            longest = max(longest, prod(sizes))
    if 0 < case.rules.whole_row < rows * longest and case.root.name != ARG_COMPARE:
        return f"one thread would hold {rows} x {longest:,} elements, so threads share each row"
    return None


def mended(case: Case, plan: Plan, trace: Trace) -> Plan:
    rules, subgroup = case.rules, case.target.subgroup_size
    if rules.one_subgroup and case.root.name == ARG_COMPARE and plan.threads > subgroup:
        trace.mend("one_subgroup", "IREE cannot distribute an arg_compare over several subgroups")
        plan = plan._replace(threads=subgroup)
    if rules.whole_bytes and plan.loads * case.bits < 8:
        trace.mend("whole_bytes", "a thread that takes half a byte picks it out through scratch")
        plan = plan._replace(loads=8 // case.bits)
    if rules.row_registers and not case.target.is_nvidia:
        plan = _with_rows_that_fit(case, plan, trace)
    return plan


def _with_rows_that_fit(case: Case, plan: Plan, trace: Trace) -> Plan:
    budget = register_budget(case.target, case.setting.rules.register_file, plan.threads)
    needed, fewer = _registers(case, plan), plan
    while _registers(case, fewer) > case.rules.row_registers * budget and max(fewer.workgroup) > 1:
        most = max(fewer.workgroup)
        halved = tuple(size // 2 if size == most else size for size in fewer.workgroup)
        fewer = fewer._replace(workgroup=halved)
    if fewer != plan:
        why = f"{max(plan.workgroup)} rows take about {needed} of a thread's {budget} registers"
        trace.mend("row_registers", f"{why}, so a workgroup takes {max(fewer.workgroup)}")
    return fewer


def _registers(case: Case, plan: Plan) -> int:
    """A partial sum for each element that a thread loads, and as much again for each further
    input that its rows do not share."""
    root = case.root
    tiled = {loop for loop, size in enumerate(plan.workgroup) if size > 1}
    unshared = sum(bool(tiled.intersection(each.loops)) for each in root.inputs)
    sums = prod(filter(None, plan.workgroup)) * plan.loads
    return sums * ceil_div(root.inits[0].bits, _REGISTER_BITS) * unshared + _ADDRESS_REGISTERS
