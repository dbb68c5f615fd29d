"""What a dispatch assumes about the dynamic sizes of the tensors that it loads."""

import re
from math import gcd, prod

from iree.compiler import ir

from iree_heur.model.graph import WORKLOAD_ORDINAL
from iree_heur.model.problem import DYNAMIC, Sizes

_KEEPS_SHAPE = (
    "iree_codegen.load_from_buffer",
    "amdgpu.fat_raw_buffer_cast",
    "memref.assume_alignment",
)
_ANY_SIZE = 4096
_KEEPS_VALUE = (WORKLOAD_ORDINAL,)


def factors(tensor: ir.Value) -> Sizes:
    """For each axis, a number that is known to divide its size in every call."""
    return tuple(
        gcd(*(factor or 1 for factor in stated)) or 1 if size < 0 else size
        for size, stated in _by_axis(tensor, "udiv")
    )


def largest_sizes(tensor: ir.Value) -> Sizes:
    """For each axis, what no call exceeds; DYNAMIC if there is no bound that a tile could meet."""
    source = _through(tensor, _KEEPS_SHAPE)
    if _is_from(source, "memref.expand_shape"):  # IREE has split a loop by its known factor
        shape, groups = source.type.shape, source.owner.attributes["reassociation"]
        sizes = []
        for group, whole in zip(groups, largest_sizes(source.owner.operands[0]), strict=True):
            parts = [shape[axis.value] for axis in group]
            rest = DYNAMIC if whole == DYNAMIC else whole // prod(max(part, 1) for part in parts)
            sizes += [rest if part < 0 else part for part in parts]
        return tuple(sizes)

    def largest(stated: list[int | None]) -> int:
        bound = max((_ANY_SIZE if one is None else one for one in stated), default=_ANY_SIZE)
        return bound if bound < _ANY_SIZE else DYNAMIC

    return tuple(largest(stated) if size < 0 else size for size, stated in _by_axis(tensor, "umax"))


def _by_axis(tensor: ir.Value, key: str) -> list[tuple[int, list[int | None]]]:
    """Each axis's size, and if that is dynamic, what each call assumes of it under the key."""
    shape = tensor.type.shape if isinstance(tensor.type, ir.ShapedType) else []
    source = _through(tensor, _KEEPS_SHAPE)
    if not _is_from(source, "hal.interface.binding.subspan") or source.type.shape != shape:
        return [(size, []) for size in shape]
    operands = list(source.owner.operands)  # the offset, then the dynamic sizes
    sizes = iter(operands[len(operands) - sum(size < 0 for size in shape) :])
    return [(size, _assumed(next(sizes), key) if size < 0 else []) for size in shape]


def _assumed(size: ir.Value, key: str) -> list[int | None]:
    size = _through(size, _KEEPS_VALUE)
    if not _is_from(size, "util.assume.int"):
        return []
    calls = size.owner.attributes["assumptions"][ir.OpResult(size).result_number]
    stated = (re.search(rf"{key} = (\d+)", str(call)) for call in calls)
    return [int(match[1]) if match else None for match in stated]


def _through(value: ir.Value, names: tuple[str, ...]) -> ir.Value:
    while _is_from(value, *names):
        value = value.owner.operands[0]
    return value


def _is_from(value: ir.Value, *names: str) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.name in names
