"""What a dispatch takes and gives: its tensors, where they lie, and its push constants."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers import elements
from iree_heur.drivers.numbers.elements import FLOATS, Palette
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import Array
from iree_heur.emulator.memory import Buffer
from iree_heur.ir.read import walk
from iree_heur.model.problem import Sizes

SUBSPAN, PUSH_CONSTANT = "hal.interface.binding.subspan", "hal.interface.constant.load"
LOADS = ("iree_codegen.load_from_buffer", "iree_tensor_ext.dispatch.tensor.load")
STORES = ("iree_codegen.store_to_buffer", "iree_tensor_ext.dispatch.tensor.store")
CASTS = ("amdgpu.fat_raw_buffer_cast", "memref.assume_alignment", "memref.cast", "tensor.cast")
RESHAPES = tuple(
    f"{of}.{how}_shape" for of in ("tensor", "memref") for how in ("expand", "collapse")
)
_RELAYOUTS = ("linalg.unpack", "iree_linalg_ext.map_store")
DYNAMIC = "it has dynamic sizes"
_ARGMAX = {"linalg.index", "arith.cmpf", "arith.select"}
_SCALAR = 0.5  # for a float that the host passes


class Tensor(NamedTuple):
    binding: int
    offset: int  # in bytes
    shape: Sizes
    element: str
    words: Callable[[Array], Array]  # before the kernel runs

    @property
    def end(self) -> int:
        return self.offset + -(-prod(self.shape) * elements.width(self.element) // 8)

    def read(self, places: Array, words: Callable[[Array], Array] | None = None) -> Array:
        return elements.read(words or self.words, self.offset, places, self.element)


class Window(NamedTuple):
    """A slice of a tensor that is seen with the shape `frame`."""

    frame: Sizes
    offsets: Sizes
    sizes: Sizes
    strides: Sizes

    def places(self, indices: list[Array]) -> Array:
        moved = zip(self.offsets, indices, self.strides, strict=True)
        return flat([offset + index * stride for offset, index, stride in moved], self.frame)


class Output(NamedTuple):
    tensor: Tensor
    window: Window
    is_reshaped: bool  # so that a workgroup's tile need not be a box in it


def flat(indices: list[Array], shape: Sizes) -> Array:
    """Unlike NumPy's own, this keeps indices that broadcast small until the last step."""
    terms = [index * prod(shape[axis + 1 :]) for axis, index in enumerate(indices)]
    return np.asarray(sum(sorted(terms, key=np.size), np.zeros(1, np.int64)))


def unflat(places: Array, shape: Sizes) -> list[Array]:
    return [places // prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]


def shape_and_element(kind: ir.Type) -> tuple[Sizes, str]:
    text = str(kind)
    if "<" not in text:
        return (), text
    if text.startswith("!iree_tensor_ext"):
        kind = ir.Type.parse(text[text.index(":") + 1 : -1], kind.context)
    shaped = ir.ShapedType(kind)
    if not shaped.has_static_shape:
        raise NotRun(DYNAMIC)
    return tuple(shaped.shape), str(shaped.element_type)


def integers(op: ir.Operation, name: str) -> Sizes:
    if name not in op.attributes:
        return ()
    return tuple(getattr(each, "value", each) for each in op.attributes[name])


def window_of(op: ir.Operation, source: ir.Value) -> Window:
    """Of any op that slices."""
    parts = [integers(op, f"static_{part}") for part in ("offsets", "sizes", "strides")]
    if any(each < 0 for part in parts for each in part):
        raise NotRun("it takes a slice whose place is not static")
    return Window(shape_and_element(source.type)[0], *parts)


def nested(op: ir.Operation) -> Iterator[ir.Operation]:
    for child in walk.children(op):
        yield child
        yield from nested(child)


class Interface:
    """The host's part is made up: any offsets that the dispatch allows will do."""

    def __init__(self, function: ir.Operation) -> None:
        ops = list(nested(function))
        self._palette = _palette(ops)
        loads = [op for op in ops if op.name == PUSH_CONSTANT]
        self.constants = [0] * max((_ordinal(op) + 1 for op in loads), default=0)
        for op in ops:
            self._choose_constants(op)
        self.tensors: dict[Any, Tensor] = {}  # by the value of each subspan
        for op in ops:
            if op.name == SUBSPAN:
                self.tensors[op.results[0]] = self._tensor(op)
        self.stores = [op for op in ops if op.name in STORES]
        if not self.stores:
            raise NotRun("it stores no tensor")
        self.outputs = list(map(self._output, self.stores))
        self._all = list(self.tensors.values())

    def forget_ir(self) -> None:
        self.tensors, self.stores = {}, []

    @property
    def size(self) -> int:
        return sum(prod(each.shape) for each in self._all)

    def buffers(self, count: int) -> list[Buffer]:
        written = {each.tensor.binding for each in self.outputs}
        return [
            _buffer(at, [each for each in self._all if each.binding == at], at in written)
            for at in range(count)
        ]

    def _choose_constants(self, op: ir.Operation) -> None:
        if op.name == "util.assume.int":  # it lists what each call passes: take the first call's
            for value, calls in zip(op.operands, op.attributes["assumptions"], strict=True):
                least = str(calls[0]).partition("umin = ")[2].rstrip(">").split(",")[0]
                self._supply(value, int(least or 0))
        elif op.name == "arith.bitcast" and str(op.results[0].type) in FLOATS:
            bits = elements.encoded(np.array([_SCALAR]), str(op.results[0].type))
            self._supply(op.operands[0], int(bits[0]))

    def _supply(self, value: ir.Value, number: int) -> None:
        """Sets the push constants from which the value is put together."""
        op = walk.producer(value)
        if op is None:
            return
        if op.name == PUSH_CONSTANT:
            self.constants[_ordinal(op)] = number % 2**32
        elif op.name == "arith.shli":
            self._supply(op.operands[0], number >> (walk.constant(op.operands[1]) or 0))
        elif op.name in ("arith.ori", "arith.extui", "arith.trunci", "arith.index_castui"):
            for operand in op.operands:
                self._supply(operand, number)

    def _offset(self, value: ir.Value) -> int:
        op = walk.producer(value)
        if (known := walk.constant(value)) is not None:
            return known
        if op and op.name == PUSH_CONSTANT:
            return self.constants[_ordinal(op)]
        if op and op.name == "util.assume.int":
            return self._offset(op.operands[list(op.results).index(value)])
        if op and op.name in ("arith.extui", "arith.index_castui", "arith.shli", "arith.ori"):
            first, *rest = map(self._offset, op.operands)
            return first << rest[0] if op.name == "arith.shli" else first | sum(rest)
        raise NotRun("a binding's offset is computed in a way that is not known")

    def _tensor(self, op: ir.Operation) -> Tensor:
        shape, element = shape_and_element(op.results[0].type)
        binding = op.attributes["binding"].value
        offset = self._offset(op.operands[0]) if len(op.operands) else 0
        words = elements.hashed(element, self._palette, binding)
        tensor = Tensor(binding, offset, shape, element, words)
        for other in self.tensors.values():
            overlaps = other.offset < tensor.end and offset < other.end
            if other.binding == binding and overlaps and other.element != element:
                return tensor._replace(words=other.words)
        return tensor

    def _output(self, store: ir.Operation) -> Output:
        value, target = store.operands[0], store.operands[1]
        window = window_of(store, target) if "static_sizes" in store.attributes else None
        shape, source = shape_and_element(value.type)[0], walk.producer(value)
        is_reshaped = bool(source and source.name in (*RESHAPES, *_RELAYOUTS))
        while target not in self.tensors:
            op = walk.producer(target)
            if op and op.name == "memref.subview" and window is None:
                window = window_of(op, op.operands[0])
            elif op is None or op.name not in (*CASTS, *RESHAPES):
                raise NotRun(f"it stores through {op.name if op else 'an argument'}")
            target = op.operands[0]
        whole = Window(shape, (0,) * len(shape), shape, (1,) * len(shape))
        return Output(self.tensors[target], window or whole, is_reshaped)


def _ordinal(op: ir.Operation) -> int:
    return int(op.attributes["ordinal"].value)


def _palette(ops: list[ir.Operation]) -> Palette:
    names = {op.name.removeprefix("iree_linalg_ext.") for op in ops}
    if "scatter" in names:
        raise NotRun("a scatter needs indices that do not repeat, which made-up inputs lack")
    attends = bool(names & {"attention", "online_attention"})
    has_mask = any(op.name == "arith.trunci" and str(op.results[0].type) == "i1" for op in ops)
    return Palette(
        positive=bool(names & {"math.sqrt", "math.rsqrt", "math.log", "math.log2", "math.powf"}),
        binary=attends or has_mask or bool(names & {"tensor.extract", "gather"}),
        varied=bool(names & {"arg_compare", "sort", "topk"}) or names >= _ARGMAX,
        step=0.5 if attends else 1.0,  # or one key would take all the weight
    )


def _buffer(binding: int, tensors: list[Tensor], writable: bool) -> Buffer:
    name = f"binding {binding}"
    if not tensors:
        return Buffer(name, range(0), np.zeros_like, writable)
    first, *rest = sorted(tensors, key=lambda each: each.offset)
    later = [each for each in rest if any(other.element != each.element for other in tensors)]

    def words(indices: Array) -> Array:
        result = first.words(indices)
        for tensor in later:
            chosen = indices >= tensor.offset // 4
            if chosen.any():
                result = np.where(chosen, tensor.words(indices), result)
        return result

    return Buffer(name, range(first.offset, max(each.end for each in tensors)), words, writable)
