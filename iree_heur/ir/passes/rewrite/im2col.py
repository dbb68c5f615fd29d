"""Turns a convolution into a gather of its windows and a matmul."""

from iree.compiler import ir

from iree_heur.ir.passes.rewrite.dispatches import form_dispatch
from iree_heur.ir.passes.rewrite.emitter import Emitter, Size
from iree_heur.ir.passes.rewrite.loops import along, replace, with_loops
from iree_heur.model.graph import Op
from iree_heur.model.problem import extent

_PIXEL_TILE = 64


def gather_windows(op: ir.Operation, node: Op, is_fused: bool, added: ir.Location) -> None:
    """The matmul has the convolution's loops, and its result's layout."""
    image, weights, result = node.operands
    assert image.map and weights.map and result.map
    emitter = Emitter()
    tensors = [emitter.tensor(value) for value in op.operands]
    sizes: dict[int | None, Size] = {}
    for operand, tensor in zip(node.operands, tensors, strict=True):
        sizes |= zip(operand.loops, tensor.sizes, strict=True)
    order = _order_of_axes(node)
    reads = tuple(tuple((order.index(loop), step) for loop, step in index) for index in image.map)
    gathered = emitter.gather(tensors[:1], [sizes[loop] for loop in order], reads)
    (windows,) = emitter.insert(gathered, op, added)
    inputs = [(windows, along(order)), (op.operands[1], weights.map)]
    if result.loops[-1] in order:  # then the pixels are the matmul's N, and the windows its RHS
        inputs.reverse()
        _swap_arguments(op.regions[0].blocks[0])
    operands, maps = zip(*inputs, (op.operands[2], result.map), strict=True)
    matmul = with_loops(op, operands, maps, node.reductions)
    replace(op, matmul.results[0])
    if is_fused:
        form_dispatch([windows.owner, matmul])


def _swap_arguments(body: ir.Block) -> None:
    """The first two, which have the same type."""
    first, second = list(body.arguments)[:2]
    uses = [(use.owner, use.operand_number) for use in second.uses]
    first.replace_all_uses_with(second)
    for user, number in uses:
        user.operands[number] = first


def _order_of_axes(node: Op) -> list[int]:
    """Loops keep the order that they have in the result and the filter, so that IREE merges them.

    The innermost axis stays of the same kind as the image's, so that the copy reads in rows. But
    the matmul would read a ragged row of pixels an element at a time, which costs more.
    """
    image, weights, result = node.operands
    used = {loop for index in image.map or () for loop, _ in index}
    parallel = [loop for loop in result.loops if loop is not None and loop in used]
    summed = [loop for loop in weights.loops if loop is not None and loop in node.reductions]
    assert node.convolution is not None
    pixels = [loop for loop in parallel if loop in node.convolution.image]
    if image.loops[-1] in summed or extent(node.bounds, tuple(pixels)) % _PIXEL_TILE:
        return parallel + summed
    return [loop for loop in parallel if loop not in pixels] + summed + pixels
