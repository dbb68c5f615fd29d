"""Scalar arithmetic, done by IREE's own folders, so that no op's meaning is restated here."""

from collections.abc import Sequence

from iree.compiler import ir, passmanager

from iree_heur.drivers.host.commands import CannotFollow
from iree_heur.model.graph import WORKLOAD_ORDINAL

Number = int | float
_FOLDED_DIALECTS = ("arith.", "affine.", "math.", "index.")
_FOLDED_OPS = ("util.align", "util.range.min", "util.range.max", "util.switch", "util.sizeof")
# Each result of these is the operand at its position.
IDENTITIES = (
    "util.assume.int",
    "util.optimization_barrier",
    WORKLOAD_ORDINAL,
)


def is_foldable(op: ir.Operation) -> bool:
    return op.name.startswith(_FOLDED_DIALECTS) or op.name in _FOLDED_OPS


def number_of(attribute: ir.Attribute) -> Number | None:
    """An integer is signed, but for an i1, which is 0 or 1."""
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr):
        return int(attribute.value) & 1 if str(attribute.type) == "i1" else int(attribute.value)
    return float(attribute.value) if isinstance(attribute, ir.FloatAttr) else None


class Folder:
    def __init__(self, context: ir.Context) -> None:
        self._context = context
        self._canonicalize = passmanager.PassManager.parse("builtin.module(canonicalize)", context)
        self._canonicalize.enable_verifier(False)
        self._results: dict[object, list[Number]] = {}

    def fold(self, op: ir.Operation, operands: Sequence[Number]) -> list[Number]:
        """The results of a pure scalar op, for these values of its operands."""
        if op.name == "arith.constant":
            return [self._constant(op, op)]
        attributes = _attributes(op)
        types = tuple(value.type for value in (*op.operands, *op.results))
        key = op.name, tuple(attributes.items()), types, tuple(map(repr, operands))
        if key not in self._results:
            self._results[key] = self._fold_copy(op, attributes, operands)
        return self._results[key]

    def evaluate(self, block: ir.Block, arguments: Sequence[Number | None]) -> list[Number]:
        """What a block of scalar ops returns. None stands for an unused argument, as a device."""
        values = dict(zip(block.arguments, arguments, strict=False))
        *body, terminator = (op.operation for op in block)
        for op in body:
            operands = [values.get(operand) for operand in op.operands]
            numbers = [operand for operand in operands if operand is not None]
            if len(numbers) < len(operands) or not (is_foldable(op) or op.name in IDENTITIES):
                raise CannotFollow(f"the host op {op.name} cannot be followed")
            results = numbers if op.name in IDENTITIES else self.fold(op, numbers)
            values.update(zip(op.results, results, strict=True))
        returned = (values[operand] for operand in terminator.operands)
        return [value for value in returned if value is not None]

    def _fold_copy(
        self, op: ir.Operation, attributes: dict[str, ir.Attribute], operands: Sequence[Number]
    ) -> list[Number]:
        with self._context, ir.Location.unknown():
            module = ir.Module.create()
            with ir.InsertionPoint(module.body):
                constants = [
                    _constant_op(value.type, number)
                    for value, number in zip(op.operands, operands, strict=True)
                ]
                types = [result.type for result in op.results]
                copy = ir.Operation.create(op.name, types, constants, attributes)
                ir.Operation.create("util.optimization_barrier", types, list(copy.results))
            self._canonicalize.run(module.operation)
            kept = module.body.operations[len(module.body.operations) - 1]
            return [self._constant(result.owner, op, operands) for result in kept.operands]

    def _constant(
        self, folded: ir.Operation, op: ir.Operation, operands: Sequence[Number] = ()
    ) -> Number:
        if folded.name == "arith.constant":
            number = number_of(folded.attributes["value"])
            if number is not None:
                return number
        of_operands = f" of {', '.join(map(str, operands))}" if operands else ""
        raise CannotFollow(f"the host op {op.name}{of_operands} does not fold to a number")


def _attributes(op: ir.Operation) -> dict[str, ir.Attribute]:
    named = (op.attributes[index] for index in range(len(op.attributes)))
    return {attribute.name: attribute.attr for attribute in named}


def _constant_op(kind: ir.Type, number: Number) -> ir.Value:
    if isinstance(kind, ir.FloatType):
        attribute = ir.FloatAttr.get(kind, float(number))
    else:
        width = kind.width if isinstance(kind, ir.IntegerType) else 64
        attribute = ir.IntegerAttr.get(kind, signed(int(number), width))
    return ir.Operation.create("arith.constant", [kind], attributes={"value": attribute}).result


def signed(number: int, width: int) -> int:
    half = 1 << (width - 1)
    return (number + half) % (2 * half) - half
