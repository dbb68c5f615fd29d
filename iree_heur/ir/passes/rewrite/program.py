"""Finds the ops that the policy rewrites, and makes each rewrite."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.heuristics.rewriting import choose_rewrite, searched_split
from iree_heur.heuristics.select import Heuristic
from iree_heur.ir import origins
from iree_heur.ir.passes.rewrite.im2col import gather_windows
from iree_heur.ir.passes.rewrite.padding import pad_loops
from iree_heur.ir.passes.rewrite.split import split_reduction
from iree_heur.ir.passes.rewrite.split_keys import split_keys
from iree_heur.ir.read import walk
from iree_heur.ir.read.graph import GraphReader
from iree_heur.ir.read.problems import Reader
from iree_heur.model.graph import ATTENTIONS, Op
from iree_heur.model.problem import DYNAMIC, Problem
from iree_heur.model.rewrite import Reasons, Rewrite
from iree_heur.support.errors import Declined

_PINS = ("compilation_info", "lowering_config", "decomposition_config")


class Chosen(NamedTuple):
    op: ir.Operation
    description: str
    rewrite: Rewrite
    reasons: Reasons


def chosen_rewrites(
    module: ir.Operation,
    heuristic: Heuristic,
    sized_ops: Callable[[], Mapping[str, Op]],
    splits: Mapping[str, int],
) -> list[Chosen]:
    """`module` has been through IREE's global optimization.

    `sized_ops` gives the dynamic ops at the sizes of --input, by their descriptions. It is slow.
    `splits` has the parts that a search has chosen for some ops; 1 leaves an op as it is.
    """
    reader, problems, chosen = GraphReader(), Reader(), []
    for function in walk.functions(module):
        for op in filter(_may_be_rewritten, walk.compute_ops(function)):
            node, problem = reader.of_op(op), _problem(op, problems)
            rewrite, reasons = choose_rewrite(node, problem, heuristic)
            description = (problem or node).describe()
            is_dynamic = rewrite.multiples and DYNAMIC in node.bounds
            if description in splits:
                rewrite, reasons = searched_split(node, splits[description])
            elif is_dynamic and (expected := sized_ops().get(description)):
                rewrite, reasons = choose_rewrite(node, problem, heuristic, expected)
            if reasons:
                chosen.append(Chosen(op, description, rewrite, reasons))
    return chosen


def make_rewrites(chosen: Iterable[Chosen]) -> None:
    reader = GraphReader()
    for op, description, rewrite, reasons in chosen:
        added = origins.marked(op.location, description, reasons, is_added=True)
        op.location = origins.marked(op.location, description, reasons, is_added=False)
        if rewrite.im2col:
            gather_windows(op, reader.of_op(op), bool(rewrite.fused), added)
        if rewrite.multiples:
            pad_loops(op, rewrite, added, reader)
        if rewrite.split:
            split = split_keys if op.name in ATTENTIONS else split_reduction
            split(op, reader.of_op(op), rewrite.split, added)


def _problem(op: ir.Operation, reader: Reader) -> Problem | None:
    try:
        return reader.problem(op)
    except Declined:
        return None


def _may_be_rewritten(op: ir.Operation) -> bool:
    """What the user has configured, or has put into a dispatch of their own, stays as it is."""
    if op.name not in ATTENTIONS and not op.name.startswith("linalg."):
        return False
    if "iterator_types" in op.attributes and "reduction" not in str(
        op.attributes["iterator_types"]
    ):
        return False
    if len(op.results) != 1 or any(name in op.attributes for name in _PINS):
        return False
    if any(getattr(operand.type, "encoding", None) is not None for operand in op.operands):
        return False
    around = (parent.name for parent in walk.ancestors(op.parent))
    return all(name.startswith(("builtin.", "func.", "util.", "scf.")) for name in around)
