"""Pads some loops of an op: its operands are filled up, and its result is cut back to size."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from iree.compiler import ir

from iree_heur.ir.passes.rewrite.dispatches import form_dispatch
from iree_heur.ir.passes.rewrite.emitter import Emitter, Size, Tensor
from iree_heur.ir.passes.rewrite.loops import along, map_text, renumbered, replace, with_loops
from iree_heur.ir.read import walk
from iree_heur.ir.read.graph import GraphReader
from iree_heur.model.graph import ATTENTIONS, GENERIC, Map, Op, Statement
from iree_heur.model.problem import DYNAMIC, ceil_div
from iree_heur.model.rewrite import MINUS_INFINITY, Rewrite

_VALUE, _MASK = 2, 4  # among an attention's operands


def pad_loops(op: ir.Operation, rewrite: Rewrite, added: ir.Location, reader: GraphReader) -> None:
    """Zeros add nothing to a sum of products, a mask hides new keys, and new results are cut."""
    if op.name in ATTENTIONS:
        _absorb_transposes(op, reader)
    node, init = reader.of_op(op), list(op.operands)[-1]
    padding = _Padding(op, node, rewrite)
    values = padding.emitter.insert(list(padding.operands.values()), op, added)
    for number, value in zip(padding.operands, values, strict=True):
        op.operands[number] = value
    if (loop := padding.blocked_loop) is not None:
        reductions = (loop, *(old + (old >= loop) for old in node.reductions))
        blocked = with_loops(op, list(op.operands), padding.maps, reductions)
        replace(op, blocked.results[0])
        op = blocked
    gathers = [op.operands[number].owner for number in padding.operands if number in rewrite.fused]
    if list(op.operands)[-1] != init:
        form_dispatch([*gathers, op, _cut_back(op, init, added)])
    elif gathers:
        form_dispatch([*gathers, op])


class _Padding:
    """The text of an op's padded operands."""

    def __init__(self, op: ir.Operation, node: Op, rewrite: Rewrite) -> None:
        multiples, self._fused = rewrite.multiples, rewrite.fused
        self.emitter, self._node, self._multiples = Emitter(), node, multiples
        self._starts_from_zero = walk.is_zero_fill(list(op.operands)[-1])
        loops = [loop for loop, multiple in enumerate(multiples) if multiple > 1]
        # IREE splits a dynamic loop by its known factor, but not a matmul's K.
        dynamic = (loop for loop in loops if node.bounds[loop] == DYNAMIC and node.is_linalg)
        self.blocked_loop = next((loop for loop in dynamic if loop in node.reductions), None)
        self.maps = [operand.map or () for operand in node.operands]
        if self.blocked_loop is not None:
            self.maps = [renumbered(indices, self.blocked_loop) for indices in self.maps]
        tensors = {
            number: self.emitter.tensor(op.operands[number])
            for number, operand in enumerate(node.operands)
            if set(operand.loops).intersection(loops)
        }
        # Every operand takes a loop's size from one value, so that IREE knows them to be equal.
        self._sizes: dict[int | None, Size] = {}
        for number, tensor in tensors.items():
            for loop, size in zip(node.operands[number].loops, tensor.sizes, strict=True):
                if loop in loops and loop not in self._sizes:
                    self._sizes[loop] = self._rounded_up(size, loop)
        self.operands = dict(self._padded(tensors))

    def _rounded_up(self, size: Size, loop: int) -> Size:
        """Of the blocked loop, the number of its blocks."""
        multiple, emitter = self._multiples[loop], self.emitter
        if isinstance(size, int):
            return ceil_div(size, multiple) * multiple
        count = emitter.op(f"affine.apply affine_map<()[s0] -> (s0 ceildiv {multiple})>()[{size}]")
        if loop == self.blocked_loop:
            return count
        rounded = emitter.op(f"arith.muli {count}, {emitter.index(multiple)} : index")
        return emitter.op(f"util.assume.int {rounded}<udiv = {multiple}> : index")

    def _padded(self, tensors: dict[int, Tensor]) -> Iterator[tuple[int, Tensor]]:
        """Operands that are alike share a dispatch, as a launch costs more than a small copy."""
        alike = defaultdict(list)
        for number in tensors:
            alike[self._likeness(number)].append(number)
        for numbers in alike.values():
            sources = [tensors[number] for number in numbers]
            yield from zip(numbers, self._copies(numbers[0], sources), strict=True)

    def _likeness(self, number: int) -> Hashable:
        operand, multiples = self._node.operands[number], self._multiples
        if self._node.name not in ATTENTIONS or number > _VALUE or number in self._fused:
            return number
        # Two dynamic sizes are known to be equal only if they belong to one loop.
        return operand.element, *(
            loop if size == DYNAMIC or loop is None else (size, multiples[loop])
            for loop, size in zip(operand.loops, operand.shape, strict=True)
        )

    def _copies(self, number: int, sources: list[Tensor]) -> list[Tensor]:
        emitter, operand, element = self.emitter, self._node.operands[number], sources[0].element
        sizes = list(map(self._sizes.get, operand.loops, sources[0].sizes))
        if operand.is_init and self._node.name in ATTENTIONS:  # it is never read
            return [emitter.empty(sizes, element)]
        if operand.is_init and self._starts_from_zero:
            return [emitter.zeros(sizes, element)]
        is_mask = self._node.name in ATTENTIONS and number == _MASK
        if is_mask and element in MINUS_INFINITY:
            filler = emitter.op(f"arith.constant {MINUS_INFINITY[element]} : {element}")
        else:
            filler = emitter.zero(element)
        padded_axes = tuple(axis for axis, loop in enumerate(operand.loops) if loop in self._sizes)
        reads = along(range(len(sizes)))
        if self.blocked_loop is not None and self.blocked_loop in operand.loops:
            sizes, reads = self._in_blocks(number, sizes, self.blocked_loop)
        return emitter.gather(sources, sizes, reads, padded_axes, filler)

    def _in_blocks(self, number: int, sizes: list[Size], loop: int) -> tuple[list[Size], Map]:
        """IREE would merge the two loops again if every operand had them side by side."""
        axis, block = self._node.operands[number].loops.index(loop), self._multiples[loop]
        outer = axis if number else 0 if axis else 1
        count, sizes[axis] = sizes[axis], block
        reads = list(renumbered(along(range(len(sizes))), outer))
        reads[axis] += ((outer, block),)
        indices = self.maps[number]
        self.maps[number] = (*indices[:outer], *along([loop]), *indices[outer:])
        return [*sizes[:outer], count, *sizes[outer:]], tuple(reads)


def _absorb_transposes(attention: ir.Operation, reader: GraphReader) -> None:
    """IREE would fuse an operand's transpose into its padding, which would then read by columns."""
    node = reader.of_op(attention)
    maps = [operand.map or () for operand in node.operands]
    for number in range(len(node.inputs)):
        producer = walk.producer(attention.operands[number])
        if producer is None or producer.name != GENERIC:
            continue
        copy = reader.of_op(producer)
        is_copy = len(copy.operands) == 2 and copy.body == (Statement("linalg.yield", (0,)),)
        if is_copy and all(map(copy.is_permutation, copy.operands)):
            source, result = (side.loops for side in copy.operands)
            maps[number] = tuple(maps[number][result.index(loop)] for loop in source)
            attention.operands[number] = producer.operands[0]
    text = ", ".join(map_text(len(node.bounds), indices) for indices in maps)
    attention.attributes["indexing_maps"] = ir.Attribute.parse(f"[{text}]", attention.context)


def _cut_back(op: ir.Operation, init: ir.Value, added: ir.Location) -> ir.Operation:
    """Gives the op that stores the part of the result that the program asked for."""
    result = op.results[0]
    uses = [(use.owner.operation, use.operand_number) for use in result.uses]
    result.set_type(list(op.operands)[-1].type)
    emitter = Emitter()
    # The sizes are the init's, since nothing outside the dispatch may use the padded result.
    whole = emitter.tensor(list(op.operands)[-1])._replace(name=emitter.value(result))
    # IREE would move a slice up through a matmul, and so undo the padding.
    cut_back = emitter.masked_store(whole, emitter.tensor(init).sizes)
    siblings = walk.children(op.parent)
    (value,) = emitter.insert([cut_back], siblings[siblings.index(op) + 1], added)
    for user, number in uses:
        user.operands[number] = value
    return value.owner
