"""Puts ops into one dispatch, where IREE would give each its own."""

from collections.abc import Sequence

from iree.compiler import ir

from iree_heur.ir.passes.rewrite.emitter import Emitter
from iree_heur.ir.read import walk


def form_dispatch(ops: Sequence[ir.Operation]) -> None:
    """The ops are in the program's order, and only the last has users beside these."""
    last, emitter = ops[-1], Emitter()
    result, init = last.results[0], emitter.tensor(list(last.operands)[-1])
    uses = [(use.owner.operation, use.operand_number) for use in result.uses]
    dynamic = ", ".join(size for size in init.sizes if isinstance(size, str))
    shaped = f"{init.type}{{{dynamic}}}" if dynamic else init.type
    text = f"flow.dispatch.region -> ({shaped}) {{ flow.return {init.name} : {init.type} }}"
    (value,) = emitter.insert([init._replace(name=emitter.op(text))], last, last.location)
    (terminator,) = walk.children(value.owner)
    for op in ops:
        op.move_before(terminator)
    terminator.operands[0] = result
    for user, number in uses:
        user.operands[number] = value
