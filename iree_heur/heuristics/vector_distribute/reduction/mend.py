"""Our own rules for reductions. `upstream` has them all off."""

from math import prod

from iree_heur.heuristics.occupancy import register_budget
from iree_heur.heuristics.vector_distribute.reduction.case import ARG_COMPARE, Case, Plan
from iree_heur.model.problem import DYNAMIC, bit_width, ceil_div
from iree_heur.model.trace import Trace

_REGISTER_BITS = 32
_NARROWEST_COMPARE = 16
_FIXED_REGISTERS = 24  # what compiled matvecs take besides their rows
_MARGIN = 0.75  # the estimate is rough, so a plan that changes anyway stays well below it


def lone_row(case: Case) -> str | None:
    """Why a reduction with one result cannot be left to the default pipeline, as IREE leaves it."""
    if not case.rules.lone_row or case.root.parallel or case.root.name == ARG_COMPARE:
        return None
    ops, limit = case.graph.ops, case.target.shared_bytes
    passed_on = {
        (at, use.result) for at, op in enumerate(ops) for use in op.uses if use.user < len(ops)
    }
    types = [ops[at].results[result] for at, result in passed_on]
    bits = sum(
        prod(each.shape) * bit_width(each.element) for each in types if DYNAMIC not in each.shape
    )
    if bits <= 8 * limit:
        return None
    return (
        f"one thread would need {bits // 8:,} of {limit:,} B of shared memory, so threads share it"
    )


def unshared_compare(case: Case) -> str | None:
    """Why this arg_compare does not compile if threads share it."""
    if case.rules.unshared_compare and case.root.name == ARG_COMPARE:
        if not case.is_static:
            return "IREE cannot mask the last step of an arg_compare of dynamic length"
        if case.root.operands[0].bits < _NARROWEST_COMPARE:
            return f"LLVM aborts on a shared arg_compare of under {_NARROWEST_COMPARE} bits"
    return None


def strided_operand(case: Case) -> str | None:
    """Why threads that shared this reduction would copy its steps through scratch."""
    is_strided = not all(each.is_projected_permutation for each in case.root.inputs)
    if case.rules.strided_operand and case.root.is_linalg and case.root.parallel and is_strided:
        return "IREE cannot vectorize an operand with a stride, so each step would go to scratch"
    return None


def mended(case: Case, plan: Plan, trace: Trace) -> Plan:
    rules, subgroup = case.rules, case.target.subgroup_size
    if rules.one_subgroup and case.root.name == ARG_COMPARE and plan.threads > subgroup:
        trace.mend("one_subgroup", "IREE cannot distribute an arg_compare over several subgroups")
        plan = plan._replace(threads=subgroup)
    if rules.first_index and case.root.name == ARG_COMPARE:
        plan = _with_first_index(case, plan, trace)
    if rules.whole_bytes and plan.loads * case.bits < 8:
        trace.mend("whole_bytes", "a thread that takes half a byte picks it out through scratch")
        plan = plan._replace(loads=8 // case.bits)
    if (
        rules.row_registers
        and plan.threads
        and max(plan.workgroup) > 1
        and not case.target.is_nvidia
    ):
        plan = _with_rows_that_fit(case, plan, trace)
    return plan


def on_one_lane(case: Case) -> Plan:
    rows = tuple(int(loop in case.root.parallel) for loop in range(len(case.root.bounds)))
    return Plan(threads=case.target.subgroup_size, loads=1, workgroup=rows, one_lane=True)


def _with_first_index(case: Case, plan: Plan, trace: Trace) -> Plan:
    """IREE merges steps by their position in the step, so a later element can win a tie."""
    loads, rest = divmod(case.length, plan.threads or 1)
    if loads <= plan.loads and not rest:
        return plan
    why = "in several steps, a later element could win a tie"
    if not rest and loads.bit_count() == 1 and loads <= case.rules.first_index:
        trace.mend("first_index", f"{why}, so each thread takes {loads} at once")
        return plan._replace(loads=loads)
    trace.mend("first_index", f"{why}, so one lane walks the row")
    return on_one_lane(case)


def _with_rows_that_fit(case: Case, plan: Plan, trace: Trace) -> Plan:
    budget = register_budget(case.target, case.setting.rules.register_file, plan.threads)
    needed, allowed = _registers(case, plan), case.rules.row_registers * budget
    if needed <= allowed:
        return plan
    why = f"{max(plan.workgroup)} rows take about {needed} of a thread's {budget} registers"
    while _registers(case, plan) > _MARGIN * allowed and (most := max(plan.workgroup)) > 1:
        halved = tuple(size // 2 if size == most else size for size in plan.workgroup)
        plan = plan._replace(workgroup=halved)
    trace.mend("row_registers", f"{why}, so a workgroup takes {max(plan.workgroup)}")
    return plan


def _registers(case: Case, plan: Plan) -> int:
    """A row has an address, and a register for each element that it loads and no other row does."""
    root = case.root
    tiled = {loop for loop, size in enumerate(plan.workgroup) if size > 1}
    unshared = sum(bool(tiled.intersection(each.loops)) for each in root.inputs)
    elements = plan.loads * unshared * ceil_div(root.inits[0].bits, _REGISTER_BITS)
    return prod(filter(None, plan.workgroup)) * (elements + 1) + _FIXED_REGISTERS
