"""The sizes of a dispatch's tensors and loops, at the push constants of one launch."""

import re
from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

from iree.compiler import ir

from iree_heur.drivers.host.commands import CannotFollow
from iree_heur.drivers.host.folding import IDENTITIES, Folder, is_foldable, signed
from iree_heur.emulator.errors import NotRun
from iree_heur.ir import private
from iree_heur.ir.read import walk
from iree_heur.model.graph import WORKLOAD_ORDINAL
from iree_heur.model.problem import Sizes

Constants = tuple[int, ...]  # unsigned 32-bit words, by ordinal

SUBSPAN, PUSH_CONSTANT = "hal.interface.binding.subspan", "hal.interface.constant.load"
SLICES = ("memref.subview", "tensor.extract_slice", "iree_tensor_ext.dispatch.tensor.load")
CASTS = ("amdgpu.fat_raw_buffer_cast", "memref.assume_alignment", "memref.cast", "tensor.cast")
EXPANSIONS = ("tensor.expand_shape", "memref.expand_shape")
COLLAPSES = ("tensor.collapse_shape", "memref.collapse_shape")
DYNAMIC = -(2**63)  # how MLIR marks a size, offset or stride that an operand gives
_SIZED_BY_OPERANDS = (SUBSPAN, "tensor.empty", "iree_tensor_ext.bitcast", *EXPANSIONS)
_DISPATCH_TENSOR = re.compile(r"tensor<\w+:tensor<((?:[\d?]+x)*)(.*)>>$")


class Subspan(NamedTuple):
    binding: int
    offset: int  # in bytes
    shape: Sizes
    element: str


class Slice(NamedTuple):
    offsets: Sizes
    sizes: Sizes
    strides: Sizes


def nested(op: ir.Operation) -> Iterator[ir.Operation]:
    for child in walk.children(op):
        yield child
        yield from nested(child)


def integers(op: ir.Operation, name: str) -> Sizes:
    """The entries of an array attribute, or none if the op lacks it."""
    if name not in op.attributes:
        return ()
    return tuple(getattr(entry, "value", entry) for entry in op.attributes[name])


def declared(kind: ir.Type) -> tuple[Sizes, str]:
    """The shape, with DYNAMIC for each `?`, and the element type. A scalar has no dimensions."""
    if isinstance(kind, ir.ShapedType):
        return tuple(kind.shape), str(kind.element_type)
    if match := _DISPATCH_TENSOR.search(str(kind)):  # the bindings do not know this type
        sizes = match[1].split("x")[:-1]
        return tuple(DYNAMIC if size == "?" else int(size) for size in sizes), match[2]
    return (), str(kind)


def element_of(value: ir.Value) -> str:
    return declared(value.type)[1]


def shaped_operands(op: ir.Operation) -> list[ir.Value]:
    return [operand for operand in op.operands if isinstance(operand.type, ir.ShapedType)]


def indexing_maps(op: ir.Operation) -> list[ir.AffineMap]:
    """One for each operand, or none for an op that is no loop nest."""
    if "indexing_maps" in op.attributes:
        return [attribute.value for attribute in op.attributes["indexing_maps"]]
    if op.name.startswith("linalg.") and len(op.regions):
        return [attribute.value for attribute in private.linalg.get_indexing_maps(op) or []]
    return []


def is_dynamic(function: ir.Operation) -> bool:
    return any(
        op.name == WORKLOAD_ORDINAL
        or (op.name == SUBSPAN and DYNAMIC in declared(op.results[0].type)[0])
        for op in walk.children(function)
    )


class Sizer:
    """Raises NotRun for a size that the push constants do not determine."""

    def __init__(
        self,
        function: ir.Operation,
        constants: Constants,
        known: Mapping[Any, int] | None = None,
        folder: Folder | None = None,
    ) -> None:
        self.function, self.constants = function, constants
        self._folder = folder or Folder(function.context)
        self._induction_variables = dict(known or {})
        self._integers: dict[Any, int] = dict(self._induction_variables)
        self._shapes: dict[Any, Sizes] = {}

    def at(self, constants: Constants) -> "Sizer":
        return Sizer(self.function, constants, folder=self._folder)

    def in_iteration(self, induction_variables: Mapping[Any, int]) -> "Sizer":
        known = self._induction_variables | dict(induction_variables)
        return Sizer(self.function, self.constants, known, self._folder)

    @property
    def workload(self) -> Sizes:
        """The arguments of the export's count region. One that the function never names is 0."""
        ordinals = (op for op in walk.children(self.function) if op.name == WORKLOAD_ORDINAL)
        values = {op.attributes["ordinal"].value: self.integer(op.results[0]) for op in ordinals}
        return tuple(values.get(ordinal, 0) for ordinal in range(max(values, default=-1) + 1))

    def describe(self) -> str:
        """The dynamic sizes, as in `sizes 8, 77`. Equal ones are named once."""
        subspans = (op.results[0] for op in nested(self.function) if op.name == SUBSPAN)
        dynamic = [
            size
            for value in subspans
            for static, size in zip(declared(value.type)[0], self.shape(value), strict=True)
            if static == DYNAMIC
        ]
        distinct = list(map(str, dict.fromkeys(dynamic or self.workload)))
        return f"size{'s' * (len(distinct) > 1)} {', '.join(distinct)}"

    def subspans(self) -> list[Subspan]:
        return [self.subspan(op) for op in nested(self.function) if op.name == SUBSPAN]

    def subspan(self, op: ir.Operation) -> Subspan:
        has_offset = op.attributes["operandSegmentSizes"][0]
        offset = self.integer(op.operands[0]) if has_offset else 0
        binding, result = op.attributes["binding"].value, op.results[0]
        return Subspan(binding, offset, self.shape(result), element_of(result))

    def integer(self, value: ir.Value) -> int:
        if value not in self._integers:
            self._integers[value] = self._compute_integer(value)
        return self._integers[value]

    def shape(self, value: ir.Value) -> Sizes:
        if value not in self._shapes:
            shape = declared(value.type)[0]
            self._shapes[value] = self._compute_shape(value, shape) if DYNAMIC in shape else shape
        return self._shapes[value]

    def loop_bounds(self, op: ir.Operation) -> Sizes:
        """An op with no indexing maps, such as a sort, loops over its first tensor."""
        maps = indexing_maps(op)
        if not maps:
            return self.shape(shaped_operands(op)[0])
        bounds = [0] * maps[0].n_dims
        for operand, indexing in zip(op.operands, maps, strict=False):
            for size, index in zip(self.shape(operand), indexing.results, strict=False):
                if isinstance(index, ir.AffineDimExpr):
                    bounds[index.position] = size
        return tuple(bounds)

    def slice(self, op: ir.Operation) -> Slice:
        """Of any op with static and dynamic offsets, sizes and strides."""
        return Slice(*self.mixed(op, "static_offsets", "static_sizes", "static_strides"))

    def iterations(self, loop: ir.Operation) -> list[range]:
        """The values of each induction variable of an `scf.forall`."""
        names = "staticLowerBound", "staticUpperBound", "staticStep"
        return list(map(range, *self.mixed(loop, *names, first=0)))

    def mixed(self, op: ir.Operation, *names: str, first: int | None = None) -> list[Sizes]:
        """Array attributes, whose dynamic entries are the last operands, or those from `first`."""
        arrays = [integers(op, name) for name in names]
        count = sum(array.count(DYNAMIC) for array in arrays)
        operands = iter(list(op.operands)[len(op.operands) - count if first is None else first :])
        return [self._filled(array, operands) for array in arrays]

    def _filled(self, sizes: Sizes, operands: Iterator[ir.Value]) -> Sizes:
        return tuple(self.integer(next(operands)) if size == DYNAMIC else size for size in sizes)

    def _compute_integer(self, value: ir.Value) -> int:
        op = walk.producer(value)
        if op is None:
            raise NotRun("a size or an offset depends on a loop")
        position = ir.OpResult(value).result_number
        if op.name == PUSH_CONSTANT:
            return signed(self.constants[op.attributes["ordinal"].value], 32)
        if op.name in IDENTITIES:
            return self.integer(op.operands[position])
        if op.name in ("tensor.dim", "memref.dim"):
            return self.shape(op.operands[0])[self.integer(op.operands[1])]
        if not is_foldable(op):
            raise NotRun(f"a size or an offset is computed by {op.name}, from tensor data")
        try:
            return int(self._folder.fold(op, list(map(self.integer, op.operands)))[position])
        except CannotFollow:
            raise NotRun(f"a size or an offset is computed by {op.name}, to no number") from None

    def _compute_shape(self, value: ir.Value, shape: Sizes) -> Sizes:
        op = walk.producer(value)
        if op is None:  # a loop carries it, from the operand as far from the end
            block = ir.BlockArgument(value).owner
            from_end = ir.BlockArgument(value).arg_number - len(block.arguments)
            return self.shape(list(block.owner.operands)[from_end])
        if op.name in EXPANSIONS:
            return self.mixed(op, "static_output_shape")[0]
        if op.name in _SIZED_BY_OPERANDS:
            return self._filled(shape, iter(list(op.operands)[-shape.count(DYNAMIC) :]))
        if op.name in SLICES:
            sizes = zip(integers(op, "static_sizes"), self.slice(op).sizes, strict=True)
            dynamic = (size for static, size in sizes if static == DYNAMIC)
            return tuple(next(dynamic) if size == DYNAMIC else size for size in shape)
        sources = [self.shape(operand) for operand in shaped_operands(op)]
        if op.name in COLLAPSES:
            return tuple(prod(sources[0][axis] for axis in group) for group in groups(op))
        if op.name == "tensor.pad":
            padding = self.mixed(op, "static_low", "static_high")
            return tuple(map(sum, zip(sources[0], *padding, strict=True)))
        if len(sources) < len(op.results) or op.name == "tensor.concat":
            raise NotRun(f"the shape of the result of {op.name} is not known")
        # Any other op is a cast or a load, or its last tensors are the destinations of its results.
        return sources[int(ir.OpResult(value).result_number) - len(op.results)]


def groups(reshape: ir.Operation) -> list[list[int]]:
    """For each axis of the side with fewer of them, the other side's axes."""
    return [[axis.value for axis in group] for group in reshape.attributes["reassociation"]]
