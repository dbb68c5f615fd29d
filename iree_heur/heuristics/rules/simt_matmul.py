"""Rules for contractions without MMA. M and N are the last two parallel loops."""

from math import prod

from iree_heur.heuristics.rules.rule import Change, Rule
from iree_heur.heuristics.stock.simt.config import Tiling
from iree_heur.heuristics.stock.simt.matmul import SimtMatmulKeys, Tile, tiling
from iree_heur.heuristics.stock.simt.strategy import SimtCase
from iree_heur.model.problem import DYNAMIC, extent

Case = SimtCase[SimtMatmulKeys]
_LARGEST_VECTOR = 64  # elements: IREE splits a larger op into a loop


def _is_ragged(case: Case, plan: Tiling, loop: int) -> bool:
    """Whether a thread's share of the workgroup's tile has no static size."""
    size, tile, share = case.op.bounds[loop], plan.workgroup[loop], plan.thread[loop]
    if share <= 1 or 0 < size <= share:
        return False
    return size == DYNAMIC or size % (tile if 0 < tile <= size else share) != 0


def _has_epilogue(case: Case) -> bool:
    last = case.graph.ops[-1]
    return last is not case.op and last.is_linalg


def _takes_several_steps(case: Case, plan: Tiling) -> bool:
    step = plan.reduction[-1] if plan.reduction else 0
    return not 0 < extent(case.op.bounds, case.op.reductions) <= step


def _is_whole(case: Case, plan: Tiling) -> bool:
    """A policy's step, or a pinned config, may have left loops out."""
    return min(len(plan.workgroup), len(plan.thread)) >= len(case.op.bounds)


def _by_columns(case: Case, plan: Tiling, rows: int | None = None) -> Tiling:
    """The same threads, each of which takes a column of so many rows, or as many as it had."""
    n, (x, y, _) = case.op.parallel[-1], plan.threads
    tile_m = y * rows if rows else plan.workgroup[n] or plan.thread[n] * y
    columns = tiling(case, Tile(m=tile_m, n=x, k=1, x=y, y=x))
    return columns._replace(reduction=plan.reduction)


def _shared_sums(case: Case, plan: Tiling) -> str | None:
    """Between loaded initial values and an epilogue, the sums need a buffer of their own.

    Unless they stay in one vector, each thread gets the same one, in shared memory.
    """
    op, init = case.op, case.op.inits[0]
    is_computed = init.producer is not None and case.graph.nodes[init.producer].is_linalg
    is_loaded = not is_computed and init.source != "tensor.empty"
    if not (is_loaded and _has_epilogue(case) and _is_whole(case, plan)):
        return None
    shares = ((op.bounds[loop], max(plan.thread[loop], 1)) for loop in op.parallel)
    held = prod(min(size, share) if size > 0 else share for size, share in shares)
    is_split = held > _LARGEST_VECTOR and _takes_several_steps(case, plan)
    if is_split or any(_is_ragged(case, plan, loop) for loop in op.parallel):
        return "all threads would keep their sums in one piece of shared memory"
    return None


def _sums_race_in_the_result(case: Case, plan: Tiling) -> str | None:
    """The loop over threads then stays inside the reduction, and no other op is fused into it."""
    op = case.op
    has_dynamic_depth = any(op.bounds[loop] == DYNAMIC for loop in op.reductions)
    if not (has_dynamic_depth and len(case.graph.ops) > 1 and _is_whole(case, plan)):
        return None
    for loop in op.parallel:
        fits_one_tile = 0 < op.bounds[loop] <= plan.workgroup[loop]
        if _is_ragged(case, plan, loop) and not fits_one_tile:
            return "the sums would pass through the result's memory, where subgroups race for them"
    return None


def _is_wrong(case: Case, plan: Tiling) -> bool:
    return bool(_shared_sums(case, plan) or _sums_race_in_the_result(case, plan))


def _take_short_columns(case: Case, plan: Tiling, why: str) -> Change[Tiling]:
    offers = (_by_columns(case, plan, rows) for rows in (16, 8, 4, 2, 1))
    private = next(offer for offer in offers if not _is_wrong(case, offer))
    return Change(private, f"{why}, so each takes a short column")


PRIVATE_SUMS = Rule(
    key="simt_matmul.private_sums",
    harm="wrong",
    kinds=("simt_matmul",),
    detect=_shared_sums,
    fix=_take_short_columns,
    candidates="mend",
    symptom="A matmul without MMA starts from loaded values, and an epilogue follows. If a "
    "thread's share is ragged, or has over 64 sums and takes several steps, all threads keep their "
    "sums in the same shared memory.",
    remedy="A thread takes a short, whole column.",
    example=("40x200x64 f32 += out=f16", "rx9070xt"),
    releases=("3.14",),
)


DYNAMIC_DEPTH = Rule(
    key="simt_matmul.dynamic_depth",
    harm="wrong",
    kinds=("simt_matmul",),
    detect=_sums_race_in_the_result,
    fix=_take_short_columns,
    candidates="mend",
    symptom="A matmul without MMA has a dynamic K, and its last tile is ragged along a row. "
    "Its sums are then zeroed in the result's memory by one thread and updated by another, with no "
    "barrier between them.",
    remedy="A thread takes a short, whole column.",
    example=("40x200x?16 f32", "gfx1100"),
    releases=("3.14",),
)


def _ragged_row_meets_fused_ops(case: Case, plan: Tiling) -> str | None:
    if not (_is_whole(case, plan) and _is_ragged(case, plan, case.op.parallel[-1])):
        return None
    if not (_takes_several_steps(case, plan) and _fuses_along_rows(case)):
        return None
    return "a thread's ragged row would meet the fused ops in scratch, so it takes a column"


def _fuses_along_rows(case: Case) -> bool:
    """Initial values that are the same all along a row keep it out of scratch, whatever follows."""
    producer = case.op.inits[0].producer
    if producer is None or not (start := case.graph.nodes[producer]).body:
        return _has_epilogue(case)
    return any(start.inits[0].loops[-1] in operand.loops for operand in start.inputs)


def _take_columns(case: Case, plan: Tiling, why: str) -> Change[Tiling]:
    columns = _by_columns(case, plan)
    return (
        _take_short_columns(case, plan, why) if _is_wrong(case, columns) else Change(columns, why)
    )


RAGGED_EPILOGUE = Rule(
    key="simt_matmul.ragged_epilogue",
    harm="spill",
    kinds=("simt_matmul",),
    detect=_ragged_row_meets_fused_ops,
    fix=_take_columns,
    candidates="mend",
    symptom="Without MMA, a thread's ragged row goes through scratch if its sums take several "
    "steps, and it meets an epilogue or initial values that vary along it.",
    remedy="A thread takes a column.",
    example=("rules/ragged_epilogue.mlir", "gfx1100"),
)


def _long_row_meets_an_epilogue(case: Case, plan: Tiling) -> str | None:
    """Where one thread has the tile's whole row, its place is static, and registers hold it."""
    if not (_is_whole(case, plan) and _has_epilogue(case)):
        return None
    n = case.op.parallel[-1]
    if _LARGEST_VECTOR < plan.thread[n] < min(plan.workgroup[n], case.op.bounds[n]):
        return f"a thread's row of {plan.thread[n]} sums would meet the epilogue in scratch"
    return None


LONG_ROW = Rule(
    key="simt_matmul.long_row",
    harm="spill",
    kinds=("simt_matmul",),
    detect=_long_row_meets_an_epilogue,
    fix=_take_short_columns,
    candidates="mend",
    symptom="Without MMA, a thread's row of over 64 sums is no single vector. If an epilogue "
    "follows, and threads divide the tile's columns, the row spills or goes through scratch.",
    remedy="A thread takes a short column.",
    example=("16x512x256 f32 out=f16", "rx9070xt"),
    releases=("3.14",),
)


def _unrolled_loops(case: Case, plan: Tiling) -> str | None:
    steps, outer = dict(enumerate(plan.reduction)), case.op.reductions[:-1]
    if any(case.op.bounds[loop] != 1 and steps.get(loop) == 0 for loop in outer):
        return "a thread would unroll every reduction loop but the last, so step through them"
    return None


def _step_through_each(case: Case, plan: Tiling, why: str) -> Change[Tiling]:
    steps = (step or int(loop in case.op.reductions) for loop, step in enumerate(plan.reduction))
    return Change(plan._replace(reduction=tuple(steps)), why)


OUTER_STEPS = Rule(
    key="simt_matmul.outer_steps",
    harm="no_compile",
    kinds=("simt_matmul",),
    detect=_unrolled_loops,
    fix=_step_through_each,
    candidates="mend",
    symptom="Without MMA, IREE unrolls all reduction loops but the last, and the compiler does not "
    "finish.",
    remedy="A thread steps through each of them.",
    example=("programs/weight_gradient_f32.mlir", "gfx1100"),
)

RULES = (PRIVATE_SUMS, DYNAMIC_DEPTH, RAGGED_EPILOGUE, LONG_ROW, OUTER_STEPS)
