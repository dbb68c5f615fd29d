"""Which ops of a dispatch a shared reduction has to tile, and how their loops correspond."""

from collections.abc import Iterable
from typing import NamedTuple

from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.model.graph import FILL, STORES, Graph, Op
from iree_heur.model.problem import Sizes

_LOOP, _LOOP_STORE = "scf.forall", "tensor.parallel_insert_slice"
_Loop = tuple[int, int]  # an op's index, and one of its loops


class Member(NamedTuple):
    """An op that gets a config."""

    position: int  # among the dispatch's compute ops
    op: Op
    rows: tuple[int | None, ...]  # for each loop, the root's parallel loop that it runs with
    shared_loop: int  # the one that the threads share; IREE takes the last of `walked_loops`

    @property
    def walked_loops(self) -> Sizes:
        return _walked_loops(self.op, self.rows)

    @property
    def length(self) -> int:
        return self.op.bounds[self.shared_loop]

    def past_a_unit_loop(self) -> "Member":
        """IREE cannot distribute a loop of size 1, so the longest static one takes its place."""
        if self.length != 1:
            return self
        longest = max(reversed(self.walked_loops), key=self.op.bounds.__getitem__)
        return self._replace(shared_loop=longest)


def _walked_loops(op: Op, rows: tuple[int | None, ...]) -> Sizes:
    """Those that are reduced, or else those that are not rows."""
    return op.reductions or tuple(loop for loop, row in enumerate(rows) if row is None)


def members(graph: Graph) -> tuple[Member, ...]:
    """The root, and each other op with a loop that neither the rows nor a consumer tiles.

    IREE: `checkDispatchForVectorDistribution`, ReductionConfigUtils.cpp
    """
    stored = _stored_ops(graph)
    if graph.root not in stored:
        raise NotApplicable("the reduction's result is not stored")
    for op in stored.values():
        _require_shareable(op, stored)
    leaders = _loop_leaders(stored)
    rows = {leaders[graph.root, loop]: loop for loop in stored[graph.root].parallel}
    matches = []
    for position, op in stored.items():
        own = tuple([rows.get(leaders[position, loop]) for loop in range(len(op.bounds))])
        consumed = {use.result for use in op.uses if use.user in stored and use.operand is not None}
        inferred = {loop for result in consumed for loop in op.inits[result].loops}
        if any(row is None and loop not in inferred for loop, row in enumerate(own)):
            matches.append(Member(position, op, own, shared_loop=_walked_loops(op, own)[-1]))
    return tuple(matches)


def _has_maps(op: Op) -> bool:
    return any(operand.map is not None for operand in op.operands)


def _stored_ops(graph: Graph) -> dict[int, Op]:
    """The structured ops that feed a store, in order. In a split reduction, those of its loop."""
    nodes = graph.nodes
    feeding = _feeding(
        graph, (position for position, node in enumerate(nodes) if node.name in STORES)
    )
    while loops := [position for position in feeding if nodes[position].name == _LOOP]:
        if len(loops) > 1 or not nodes[loops[0]].attribute("split_reduction"):
            raise NotApplicable("it lies in a loop that is not one split reduction")
        if any(_has_maps(nodes[position]) for position in feeding):
            raise NotApplicable("an op lies outside the loop of its split reduction")
        stores = (position for position, node in enumerate(nodes) if node.name == _LOOP_STORE)
        feeding = _feeding(graph, (store for store in stores if _lies_in(nodes, store, loops[0])))
    return {
        position: nodes[position]
        for position in feeding
        if _has_maps(nodes[position]) and nodes[position].name != FILL
    }


def _feeding(graph: Graph, stores: Iterable[int]) -> list[int]:
    return sorted(graph.backward_slice(stores))


def _lies_in(nodes: tuple[Op, ...], inner: int | None, outer: int) -> bool:
    while inner is not None and inner != outer:
        inner = nodes[inner].parent
    return inner == outer


def _require_shareable(op: Op, stored: dict[int, Op]) -> None:
    if not op.reductions:
        return
    if op.convolution:
        raise NotApplicable("the dispatch holds a convolution or a pooling")
    if op.is_linalg and not _has_one_combiner(op):
        raise NotApplicable("a reduction does not fold one result with one operation")
    for operand in op.inputs:
        source = stored.get(operand.producer) if operand.producer is not None else None
        if source and source.reductions and set(operand.loops) & set(op.reductions):
            raise NotApplicable("one reduction reduces the result of another")


def _has_one_combiner(op: Op) -> bool:
    """Whether exactly one result is folded by a single op, and any other is not reduced.

    IREE: `checkSingleCombiner`, ReductionConfigUtils.cpp
    """
    identity = tuple(range(len(op.bounds)))
    folded = [_is_folded(op, result) for result in range(len(op.inits))]
    others = (init for init, is_folded in zip(op.inits, folded, strict=True) if not is_folded)
    return sum(folded) == 1 and all(init.loops == identity for init in others)


def _is_folded(op: Op, result: int) -> bool:
    """Whether the body yields `f(old, x)`, and uses neither `old` nor that anywhere else."""
    arguments = len(op.operands)
    carried = range(arguments - len(op.inits), arguments)
    old, new = carried[result], op.body[-1].operands[result]
    uses = [value for statement in op.body for value in statement.operands]
    if new < arguments or uses.count(old) != 1 or uses.count(new) != 1:
        return False
    operands = op.body[new - arguments].operands
    tainted = set(carried)
    for value, statement in enumerate(op.body, arguments):
        if tainted.intersection(statement.operands):
            tainted.add(value)
    return len(operands) == 2 and [source for source in operands if source in tainted] == [old]


def _loop_leaders(ops: dict[int, Op]) -> dict[_Loop, _Loop]:
    """One loop stands for all those that index the same axis of a value passed between ops."""
    links: dict[_Loop, _Loop] = {}

    def leader(loop: _Loop) -> _Loop:
        while loop in links:
            loop = links[loop]
        return loop

    for position, op in ops.items():
        for operand in op.operands:
            if (source := operand.producer) is None or source not in ops:
                continue
            written = [loop for loop in ops[source].inits[operand.result].loops if loop is not None]
            for theirs, ours in zip(written, operand.loops, strict=False):
                if ours is not None and leader((position, ours)) != leader((source, theirs)):
                    links[leader((position, ours))] = leader((source, theirs))
    loops = [(position, loop) for position, op in ops.items() for loop in range(len(op.bounds))]
    return {loop: leader(loop) for loop in loops}
