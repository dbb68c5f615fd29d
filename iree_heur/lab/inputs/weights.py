"""Each dispatch's share of its program's work."""

from collections.abc import Sequence
from math import prod

from iree_heur.drivers.compile.job import Extracted
from iree_heur.drivers.kernels.items import Weight
from iree_heur.model.graph import ATTENTIONS, Graph, Op
from iree_heur.model.problem import DYNAMIC

_FREE = ("yield", "index", "constant", "extract", "ext", "trunc", "bitcast", "index_cast")


def weigh(dispatches: Sequence[Extracted], program: str) -> list[Weight | None]:
    """The shares are of the dispatches whose sizes are static."""
    counts = [operations(each.dispatch.graph) if each.dispatch else None for each in dispatches]
    launches = [each.launches for each in dispatches]
    by_operations = _shares(counts, launches)
    by_bytes = _shares([each.bound_bytes for each in dispatches], launches)
    return [
        Weight(
            program=program,
            launches=each.launches,
            operations=counts[at],
            bytes=each.bound_bytes,
            operations_share=by_operations[at],
            bytes_share=by_bytes[at],
        )
        if each.launches
        else None
        for at, each in enumerate(dispatches)
    ]


def _shares(amounts: Sequence[int | None], launches: Sequence[int]) -> list[float | None]:
    pairs = list(zip(amounts, launches, strict=True))
    total = sum((amount or 0) * times for amount, times in pairs) or 1
    return [None if amount is None else round(amount * times / total, 6) for amount, times in pairs]


def operations(graph: Graph) -> int | None:
    """The arithmetic of one launch; None if a size is dynamic."""
    if any(DYNAMIC in op.bounds for op in graph.ops):
        return None
    return sum(_of_op(op) * (1 if op.parent is None else graph.splits) for op in graph.ops)


def _of_op(op: Op) -> int:
    if op.name in ATTENTIONS:
        query, key, value = ({*each.loops} for each in op.operands[:3])
        products = (query | key, (query - key) | value)
        return sum(2 * prod(op.bounds[at] for at in loops if at is not None) for loops in products)
    if op.contraction or op.convolution:
        return 2 * prod(op.bounds)
    steps = sum(not each.name.partition(".")[2].startswith(_FREE) for each in op.body)
    return steps * prod(op.bounds)
