"""Faults in IREE's VectorDistribute configs with MMA. Each names the releases that have it."""

from iree_heur.model.graph import Operand
from iree_heur.model.problem import DYNAMIC, Sizes

_HUGE = 2**63


def dynamic_as_huge(sizes: Sizes) -> Sizes:
    """3.12 to 3.14: a convolution's dynamic size passes for 2**63, which every tile divides."""
    return tuple([_HUGE if size == DYNAMIC else size for size in sizes])


def huge_as_negative(size: int) -> int:
    """3.12 to 3.14: where intrinsics are ranked, that same size is signed."""
    return -size if size == _HUGE else size


def sees_transposes(widening: bool, is_convolution: bool) -> bool:
    """3.12 to 3.14: only a matmul's second try asks which axis of an operand is contiguous."""
    return widening and not is_convolution


def checked_row(operand: Operand, loop: int, along: int, across: int) -> int:
    """3.12 to 3.14: attention checks that the threads can share a column of K and V, not a row."""
    return across if operand.loops[-1] == loop else along


def divides_key_loops(sizes: Sizes, keys: int) -> bool:
    """3.12 to 3.14: a step's keys, over all K2 loops, must divide the outermost static one."""
    return sizes[0] % keys == 0
