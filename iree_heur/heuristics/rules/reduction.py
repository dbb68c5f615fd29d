"""Rules for reductions whose rows the threads of a workgroup share."""

from typing import Annotated

from iree_heur.heuristics.estimates import registers
from iree_heur.heuristics.rules.rule import Change, Rule, skip
from iree_heur.heuristics.stock.reduction import sizing, stored
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan
from iree_heur.heuristics.stock.reduction.steps import NAMESPACE
from iree_heur.heuristics.tables import CountOrOff, Range
from iree_heur.model.graph import ARG_COMPARE, GENERIC

ReductionRule = Rule[ReductionCase, ReductionPlan]
_NARROWEST_COMPARE = 16
_MARGIN = 0.75  # the estimate is rough, so a plan that changes anyway stays well below it


def on_one_lane(case: ReductionCase) -> ReductionPlan:
    rows = tuple(int(loop in case.root.parallel) for loop in range(len(case.root.bounds)))
    return ReductionPlan(case.target.subgroup_size, loads=1, workgroup=rows, one_lane=True)


def _unshareable_compare(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if case.root.name != ARG_COMPARE or plan.one_lane:
        return None
    if not case.is_static:
        return "IREE cannot mask the last step of an arg_compare of dynamic length"
    if case.root.operands[0].bits < _NARROWEST_COMPARE:
        return f"LLVM aborts on a shared arg_compare of under {_NARROWEST_COMPARE} bits"
    return None


UNSHARED_COMPARE: ReductionRule = Rule(
    key="reduction.unshared_compare",
    harm="no_compile",
    kinds=("reduction",),
    detect=_unshareable_compare,
    fix=skip,
    symptom="An `arg_compare` of dynamic length, or of under 16 bits, does not compile if threads "
    "share it.",
    remedy="Each thread takes a row.",
    example=("rules/unshared_compare.mlir", "mi300x"),
)


def _strided_operand(case: ReductionCase, plan: ReductionPlan) -> str | None:
    root = case.root
    is_strided = not all(operand.is_projected_permutation for operand in root.inputs)
    if is_strided and root.is_linalg and root.parallel and case.is_aligned:
        return "IREE cannot vectorize an operand with a stride, so each step would go to scratch"
    return None


STRIDED_OPERAND: ReductionRule = Rule(
    key="reduction.strided_operand",
    harm="spill",
    kinds=("reduction",),
    detect=_strided_operand,
    fix=skip,
    symptom="An operand with a stride is not vectorized, and each step goes through scratch. "
    "ResNet-50's strided 1×1 convolutions from ONNX are such reductions.",
    remedy="Each thread takes a row.",
    example=("programs/strided_pointwise_conv.mlir", "mi300x"),
)


def _undistributable_threads(case: ReductionCase, plan: ReductionPlan) -> str | None:
    """Only for the threads that IREE's own step asks for. A policy answers for its own."""
    subgroup_size = case.target.subgroup_size
    if case.root.name == ARG_COMPARE and plan.threads > subgroup_size:
        why = "IREE cannot distribute an arg_compare over several subgroups"
    elif plan.threads % subgroup_size:
        why = f"IREE's {plan.threads} threads are no whole subgroups"
    else:
        return None
    return why if plan.threads == sizing.workgroup_size(case, plan.loads) else None


def _take_one_subgroup(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    return Change(plan._replace(threads=case.target.subgroup_size), why)


ONE_SUBGROUP: ReductionRule = Rule(
    key="reduction.one_subgroup",
    harm="no_compile",
    kinds=("reduction",),
    detect=_undistributable_threads,
    fix=_take_one_subgroup,
    keeps_legal=True,
    symptom="An `arg_compare` on several subgroups does not compile.",
    remedy="It takes one subgroup.",
    example=("rules/one_subgroup.mlir", "mi300x"),
)


def _later_element_wins(case: ReductionCase, plan: ReductionPlan) -> str | None:
    """IREE merges steps by their position in the step, and not in the row."""
    if case.root.name != ARG_COMPARE:
        return None
    root = case.root_member
    step = case.context.steps(NAMESPACE).spread(case, plan, root).step
    if step == 1 or step >= case.or_assumed(root.length):
        return None
    return "in several steps, a later element could win a tie"


def _keep_the_first(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    threads = case.target.subgroup_size
    loads, rest = divmod(case.length, threads)
    if not rest and loads.bit_count() == 1 and loads <= FIRST_INDEX.value(case):
        one_step = plan._replace(threads=threads, loads=loads)
        return Change(one_step, f"{why}, so each thread takes {loads} at once")
    return Change(on_one_lane(case), f"{why}, so one lane walks the row")


FIRST_INDEX: ReductionRule = Rule(
    key="reduction.first_index",
    value_type=CountOrOff,
    off=0,
    harm="wrong",
    kinds=("reduction",),
    detect=_later_element_wins,
    fix=_keep_the_first,
    symptom="An `arg_compare` in several steps need not give the first of equal elements, as it "
    "does on a CPU.",
    remedy="It takes one step, if that gives a thread no more elements than the key's value. "
    "Otherwise one lane walks the row, which can be far slower. If any of the equal elements will "
    "do, turn the rule off and compile with `--allow-wrong`.",
    example=("rules/first_index.mlir", "mi300x"),
)


def _part_of_a_byte(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if plan.loads * case.bits < 8:
        return "a thread that takes half a byte picks it out through scratch"
    return None


WHOLE_BYTES: ReductionRule = Rule(
    key="reduction.whole_bytes",
    harm="spill",
    kinds=("reduction",),
    detect=_part_of_a_byte,
    fix=lambda case, plan, why: Change(plan._replace(loads=8 // case.bits), why),
    symptom="A thread that takes a single 4-bit element picks it out through scratch, as with int4 "
    "weights in short groups on CDNA.",
    remedy="A thread takes two elements.",
    example=("rules/whole_bytes.mlir", "mi300x"),
)


def _rows_spill(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if case.target.is_nvidia or not plan.threads or max(plan.workgroup) <= 1:
        return None
    needed, budget = registers.of_rows(case, plan), registers.budget(case.context, plan.threads)
    if needed <= ROW_REGISTERS.value(case) * budget:
        return None
    return f"{max(plan.workgroup)} rows take about {needed} of a thread's {budget} registers"


def _halve_the_rows(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    allowed = ROW_REGISTERS.value(case) * registers.budget(case.context, plan.threads)
    while registers.of_rows(case, plan) > _MARGIN * allowed and (most := max(plan.workgroup)) > 1:
        halved = tuple(size // 2 if size == most else size for size in plan.workgroup)
        plan = plan._replace(workgroup=halved)
    return Change(plan, f"{why}, so a workgroup takes {max(plan.workgroup)}")


ROW_REGISTERS: ReductionRule = Rule(
    key="reduction.row_registers",
    value_type=Annotated[float, Range(0, 4)],
    off=0,
    harm="spill",
    kinds=("reduction",),
    detect=_rows_spill,
    fix=_halve_the_rows,
    symptom="On AMD targets, the rows of a matvec grow with its workgroup, while each thread's "
    "registers shrink. The estimate is 24 registers, and for each row an address and the elements "
    "that a thread loads for it alone.",
    remedy="If the estimate exceeds the key's share of the registers, the rows are halved until it "
    "is at most three quarters of that.",
    example=("matvec 256x8192", "mi355x"),
)


def _shares_a_unit_loop(case: ReductionCase, plan: ReductionPlan) -> str | None:
    root = case.root
    if len(root.reductions) > 1 and root.bounds[root.reductions[-1]] == 1 and not plan.masked:
        return "IREE would share out the innermost loop, which has one step"
    return None


UNIT_LOOP: ReductionRule = Rule(
    key="reduction.unit_loop",
    harm="no_compile",
    kinds=("reduction",),
    detect=_shares_a_unit_loop,
    fix=skip,
    symptom="A reduction fails to distribute if the innermost of its several loops has size 1, as "
    "IREE's own split reduction can leave it.",
    remedy="Each thread takes a row. Where another rule makes threads share the rows, they share "
    "the longest loop.",
    example=("unhealthy/split_layer_norm.mlir", "mi355x"),
)


def _one_masked_step(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if not plan.masked or plan.one_lane or plan.threads * plan.loads < case.length:
        return None
    summed = (
        operand
        for member in case.members_under(plan)
        for operand in member.op.inputs
        if member.op.reductions and member.shared_loop in operand.loops
    )
    if plan.loads > 1 and any(operand.source == GENERIC for operand in summed):
        return "with no loop around it, each thread would compute the whole of an operand"
    return None


def _take_two_steps(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    while plan.loads > 1 and plan.threads * plan.loads >= case.length:
        plan = plan._replace(loads=plan.loads // 2)
    return Change(plan, f"{why}, so a thread takes {plan.loads} elements at a time")


MASKED_STEP: ReductionRule = Rule(
    key="reduction.masked_step",
    harm="spill",
    kinds=("reduction",),
    detect=_one_masked_step,
    fix=_take_two_steps,
    candidates="drop",
    symptom="If a row takes one masked step, an operand that the kernel computes may not be "
    "distributed, as in a group norm. It goes through scratch, or spills hundreds of registers.",
    remedy="The step is halved, so that there is a loop.",
    example=("unhealthy/group_norm.mlir", "gfx1100"),
)


def _untiled_store(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if plan.masked or plan.tiles_stored or not (case.is_static and stored.producers(case.graph)):
        return None
    return "a producer that is also stored has no config, so each thread would compute whole rows"


def _tile_the_store(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    """Idle subgroups would store what others are reading back."""
    spread = case.context.steps(NAMESPACE).spread
    busy = max(spread(case, plan, member).subgroups for member in case.members)
    return Change(plan._replace(threads=busy * case.target.subgroup_size, tiles_stored=True), why)


STORED_PRODUCER: ReductionRule = Rule(
    key="reduction.stored_producer",
    harm="no_compile",
    kinds=("reduction",),
    detect=_untiled_store,
    fix=_tile_the_store,
    candidates="mend",
    symptom="If the dispatch stores the tensor that it sums, as a norm's gradient does at O3, the "
    "op that computes it gets no config. The kernel spills, or the compiler does not finish.",
    remedy="That op gets a config of its own. It does so under any policy where another rule has "
    "made threads share the rows.",
    example=("rules/stored_producer.mlir", "mi300x"),
)

RULES = (
    *(UNSHARED_COMPARE, STRIDED_OPERAND, UNIT_LOOP, ONE_SUBGROUP, FIRST_INDEX, WHOLE_BYTES),
    *(MASKED_STEP, STORED_PRODUCER, ROW_REGISTERS),
)
