"""Faults in IREE's configs without MMA. Each names the releases that have it."""

from math import prod

from iree_heur.model.graph import Graph, Op
from iree_heur.model.problem import DYNAMIC, Sizes, extent

SHARED_SUMS = "all threads would keep their sums in one piece of shared memory"
_VECTOR = 64  # elements: IREE splits a larger op into a loop


def tiny_tile(m: int, n: int) -> tuple[int, int]:
    """3.12 to 3.14: a result that one subgroup covers is tiled N by M, for threads that lie M by N.

    Unless it is square, that takes several workgroups, in which most threads idle.
    """
    return n, m


def is_ragged(size: int, tile: int, share: int) -> bool:
    """Whether a thread's share of a workgroup's tile has no static size."""
    if share <= 1 or 0 < size <= share:
        return False
    return size == DYNAMIC or size % (share if size < tile else tile) != 0


def has_epilogue(graph: Graph, op: Op) -> bool:
    return graph.ops[-1] is not op and graph.ops[-1].is_linalg


def takes_steps(op: Op, step: int) -> bool:
    """Whether its sums take more than one step."""
    return not 0 < extent(op.bounds, op.reductions) <= step


def shares_sums(graph: Graph, op: Op, tile: Sizes, share: Sizes, step: int) -> bool:
    """3.14: between loaded initial values and an epilogue, sums need a buffer of their own.

    Unless they stay in one vector, each thread gets the same one, in shared memory. `tile` and
    `share` are a workgroup's and a thread's, along the last parallel loops.
    """
    init = op.inits[0]
    is_computed = init.producer is not None and graph.nodes[init.producer].is_linalg
    if is_computed or init.source == "tensor.empty" or not has_epilogue(graph, op):
        return False
    sizes = [op.bounds[loop] for loop in op.parallel[-len(tile) :]]
    held = prod(
        min(size, each) if size > 0 else each for size, each in zip(sizes, share, strict=True)
    )
    return any(map(is_ragged, sizes, tile, share)) or (held > _VECTOR and takes_steps(op, step))
