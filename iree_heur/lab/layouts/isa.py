"""AMD's matrix instructions, by lane and register, as the ISA manuals define them.

Written from the instruction's name alone. It shares nothing with IREE's thread layouts or with the
swizzles, which it is there to check.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from iree_heur.support.errors import HeurError

Array = NDArray[Any]


class Instruction(NamedTuple):
    family: str
    m: int  # and N
    is_double: bool

    @property
    def lanes(self) -> int:
        return 64 if self.family == "MFMA" else 32

    def result_rows(self) -> NDArray[np.int64]:
        """The row of D in each register of each lane. Its column is the lane modulo N."""
        lane, register = np.indices((self.lanes, self.m * self.m // self.lanes))
        group = lane // self.m
        if self.family == "WMMAR3":
            rows = 2 * register + group
        elif self.family != "MFMA":
            rows = 8 * group + register
        elif self.is_double:
            rows = 4 * register + group
        else:  # runs of four rows, dealt out to the groups of lanes
            rows = (register // 4 * (self.lanes // self.m) + group) * 4 + register % 4
        return np.asarray(rows, np.int64)

    def execute(self, a: Array, b: Array, c: Array) -> Array:
        """D = A * B + C. Each array is [lane, register]; lane i holds row i mod M of A."""
        groups = self.lanes // self.m
        a, b = a.reshape(groups, self.m, -1), b.reshape(groups, self.m, -1)
        products = np.einsum("gik,gjk->gij", a, b)
        lane = np.arange(self.lanes)[:, None]
        if self.family == "WMMAR3":  # each half of the wave has all of K, and uses its own copy
            return np.asarray(c + products[lane // self.m, self.result_rows(), lane % self.m])
        return np.asarray(c + products.sum(0)[self.result_rows(), lane % self.m])


def instruction(name: str) -> Instruction:
    match = re.fullmatch(r"(MFMA|WMMAR3|WMMAR4|WMMA)_(?:SCALE_)?(\w+?)_(16|32)x\3x\d+_\w+", name)
    if match is None:
        raise HeurError(f"{name} is not an intrinsic that IREE data-tiles")
    return Instruction(match[1], int(match[3]), match[2] == "F64")
