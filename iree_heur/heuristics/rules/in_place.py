"""Rules for ops that update their result in place, which threads cannot share freely."""

from math import gcd, prod
from typing import Any

from iree_heur.heuristics.rules.rule import Change, Rule, Use
from iree_heur.heuristics.stock.simt.config import Tiling
from iree_heur.heuristics.stock.simt.loops import FFT
from iree_heur.heuristics.stock.simt.strategy import SimtCase
from iree_heur.model.graph import SCATTER, Graph, Op
from iree_heur.model.problem import DYNAMIC, Sizes, ceil_div

_WIDEST_VECTOR = 4  # elements of a slice
_SCAN = "iree_linalg_ext.scan"
_ALWAYS_IN_PLACE = frozenset(
    f"iree_linalg_ext.{name}" for name in ("topk", "topk_v2", "sort", "fft", "arg_compare")
)


def _reads_what_others_write(graph: Graph, op: Op) -> bool:
    """If not, every wave stores the same values, and their order does not matter."""
    if op.name == SCATTER:
        return bool(op.attribute("combines")) or len(graph.ops) > 1
    if op.name == _SCAN:
        keeps_total = any(use.result == 1 for use in op.uses)
        is_fresh = op.inits[0].source == "tensor.empty"
        return keeps_total or not (is_fresh and op.attribute("inclusive"))
    return op.name in _ALWAYS_IN_PLACE


def _waves_race(case: SimtCase[Any], plan: Tiling) -> str | None:
    """The Distribute pipeline shares out only linalg's ops. Every thread does all of any other."""
    if prod(plan.threads) <= case.target.subgroup_size:
        return None
    for op in case.graph.ops:
        if _reads_what_others_write(case.graph, op):
            name = op.name.partition(".")[2]
            return (
                f"every subgroup would do the whole {name} in place, with no barrier between them"
            )
    return None


def _work_alone(case: SimtCase[Any], plan: Tiling, why: str) -> Change[Tiling]:
    if case.op.name == FFT:  # its tile holds the runs that a stage merges
        one_subgroup = plan._replace(threads=(case.target.subgroup_size, 1, 1))
        return Change(one_subgroup, f"{why}, so a workgroup has one")
    one_row = tuple(min(size, 1) for size in plan.workgroup)
    return Change(Tiling((1, 1, 1), one_row), f"{why}, so each row gets a workgroup of one thread")


IN_PLACE = Rule(
    key="catch_all.in_place",
    harm="wrong",
    kinds=("catch_all", "fft"),
    detect=_waves_race,
    fix=_work_alone,
    symptom="IREE's default config does not share a top-k, a scan or a scatter among the threads. "
    "Each of a workgroup's two subgroups does all the work, on the same memory, with no barrier. "
    "That is wrong wherever the op reads what it writes: in a top-k, in a scatter that adds, and "
    "in a scan that is exclusive, keeps its total or overwrites values. It was seen on chips "
    "(iree-org/iree#21202 and #18649). A policy that gives an FFT several subgroups has it too.",
    remedy="Each row gets a workgroup of one thread, so the rows also run side by side.",
    example=("rules/in_place.mlir", "mi300x"),
)


def _slice_of(scatter: Op) -> Sizes:
    """The sizes of what each index moves."""
    return scatter.bounds[scatter.attribute("batch_rank") :]


def _one_thread_scatters(case: SimtCase[Any], plan: Tiling) -> str | None:
    """A fused op would be shared in another way, and elements under a byte would share stores."""
    op = case.op
    if op.name != SCATTER or len(case.graph.ops) > 1 or case.target.is_nvidia:
        return None
    sizes = _slice_of(op)
    if not op.reductions or op.inits[0].bits < 8 or DYNAMIC in sizes or prod(sizes) < 2:
        return None
    return f"one thread would move all {prod(sizes):,} elements of each slice"


def _columns_for_threads(case: SimtCase[Any]) -> Tiling:
    """IREE spreads no loop behind a sequential one over workgroups, so there is just one."""
    sizes, target = _slice_of(case.op), case.target
    vector = gcd(sizes[-1], _WIDEST_VECTOR) if prod(sizes) > target.max_threads else 1
    subgroups = ceil_div(prod(sizes) // vector, target.subgroup_size)
    return Tiling(
        threads=(min(subgroups * target.subgroup_size, target.max_threads), 1, 1),
        workgroup=(0,) * len(case.op.bounds),
        thread=(0,) * len(case.op.reductions) + (1,) * (len(sizes) - 1) + (vector,),
    )


def _share_the_slices(case: SimtCase[Any], plan: Tiling, why: str) -> Use:
    return Use("scatter", f"{why}, so each thread takes its own columns", _columns_for_threads)


SHARED_SLICES = Rule(
    key="catch_all.shared_slices",
    harm="slow",
    kinds=("catch_all",),
    detect=_one_thread_scatters,
    fix=_share_the_slices,
    symptom="A scatter whose indices may repeat gets one thread, however wide its slices are, as "
    "when a mixture of experts adds up its results.",
    remedy="On AMD targets, the threads of one workgroup share each static slice, if the scatter "
    "is alone in its dispatch. Each walks all the indices in order, and none meets another's "
    "columns.",
    example=("rules/shared_slices.mlir", "mi300x"),
    releases=("3.14",),
)

RULES = (SHARED_SLICES, IN_PLACE)
