"""A config for an op whose result is both stored and reduced. IREE's selection gives it none.

A reduction tiles its own copy of a producer, and leaves the one that is stored whole.
"""

from collections.abc import Iterator, Sequence

from iree_heur.heuristics.stock.reduction.config import OpTiling
from iree_heur.model.graph import FILL, STORES, Graph, Op
from iree_heur.model.problem import DYNAMIC


def producers(graph: Graph) -> list[int]:
    """Their positions among the dispatch's compute ops."""
    return [
        position
        for position, op in enumerate(graph.ops)
        if op.is_linalg and not op.reductions and op.name != FILL and len(op.results) == 1
        if any(graph.nodes[user].name in STORES for user in op.users)
        if any(graph.nodes[user].reductions for user in op.users)
    ]


def tilings(graph: Graph, others: Sequence[OpTiling], subgroups: int) -> Iterator[OpTiling]:
    """No barrier follows the store, so each thread must read back only what it wrote itself.

    A producer gets no config if its users differ in how they share its result, or leave subgroups
    to repeat the work of others. Nor does it if the shared loop is dynamic, as IREE would then
    compute it wrongly.
    """
    by_position = {tiling.position: tiling for tiling in others}
    for position in producers(graph):
        op = graph.ops[position]
        uses = [use for use in op.uses if graph.nodes[use.user].name not in STORES]
        as_read = {
            _as_read(op, position, graph.nodes[use.user], use.operand, by_position.get(use.user))
            for use in uses
        }
        tiling = as_read.pop() if len(as_read) == 1 and position not in by_position else None
        if tiling and tiling.spread.subgroups == subgroups and op.bounds[tiling.loop] != DYNAMIC:
            yield tiling


def _as_read(
    producer: Op, position: int, user: Op, operand: int | None, tiling: OpTiling | None
) -> OpTiling | None:
    """The user's tiling, along the producer's loops."""
    if tiling is None or operand is None or not producer.is_permutation(producer.inits[0]):
        return None
    read = user.operands[operand]
    if not user.is_permutation(read):
        return None
    axes = producer.inits[0].loops
    users_loops = [read.loops[axes.index(loop)] for loop in range(len(producer.bounds))]
    return tiling._replace(
        position=position,
        reduces=False,
        walked=tuple(loop is not None and tiling.walked[loop] for loop in users_loops),
        loop=users_loops.index(tiling.loop),
        is_read_back=True,
    )
