"""Inputs for a shape, and the result that NumPy gives for them.

The inputs are small whole numbers, which every type holds and a wide accumulator sums exactly in
any order. So one wrong element shows. Only RDNA's WMMA is inexact even on these.
"""

from math import prod, sqrt
from typing import Any

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

from iree_heur.lab.inputs.contraction import SCALE, Contraction
from iree_heur.model.problem import bit_width
from iree_heur.model.target import Target
from iree_heur.support.errors import HeurError
from iree_heur.toolchain.trials import Expected, Trial

MAX_ELEMENTS = 2**30  # of one operand, once a convolution's windows are spread out
_ROUNDING = {"f16": 2**-10, "bf16": 2**-7}
_WMMA_ERROR = 1e-4  # as IREE's own tests allow
_UNDER_ONE = 0.25  # a wrong or missing product changes a sum by 1 at least
_TYPES: dict[str, tuple[Any, str]] = {
    "f16": (np.float16, "FLOAT_16"),
    "bf16": (ml_dtypes.bfloat16, "BFLOAT_16"),
    "f32": (np.float32, "FLOAT_32"),
    "i8": (np.int8, "INT_8"),
    "i32": (np.int32, "INT_32"),
    "f8E4M3FN": (ml_dtypes.float8_e4m3fn, "FLOAT_8_E4M3_FN"),
    "f8E4M3FNUZ": (ml_dtypes.float8_e4m3fnuz, "FLOAT_8_E4M3_FNUZ"),
    "f8E5M2": (ml_dtypes.float8_e5m2, "FLOAT_8_E5M2"),
    "f8E5M2FNUZ": (ml_dtypes.float8_e5m2fnuz, "FLOAT_8_E5M2_FNUZ"),
    "f4E2M1FN": (ml_dtypes.float4_e2m1fn, "INT_8"),
    SCALE: (ml_dtypes.float8_e8m0fnu, "INT_8"),
}


def trial(contraction: Contraction, target: Target | None = None) -> Trial:
    if unknown := set(contraction.elements) - _TYPES.keys():
        raise HeurError(f"{min(unknown)} cannot be timed: iree-compile demotes it")
    spread = (
        prod(contraction.bounds[loop] for axis in each for loop, _ in axis)
        for each in contraction.operands
    )
    if max(spread) > MAX_ELEMENTS:
        raise HeurError(f"an operand of over {MAX_ELEMENTS:,} elements is too large to check")
    rng, count = np.random.default_rng(0), len(contraction.operands) - 1 + contraction.accumulates
    values = [
        rng.integers(
            *((1, 3) if element == SCALE else (-2, 3)), contraction.shape(at), np.int8
        ).astype(np.float32)
        for at, element in enumerate(contraction.elements[:count])
    ]
    total = _contract(contraction, values) + (values[-1] if contraction.accumulates else 0)
    stored = _TYPES[contraction.result or contraction.types.acc][0]
    tolerance = _tolerance(contraction, target, largest=float(np.abs(total).max()))
    return Trial(
        inputs=[
            (_bits(each, element), _TYPES[element][1])
            for each, element in zip(values, contraction.elements, strict=False)
        ],
        expected=[Expected(total.shape, total.ravel().astype(stored), tolerance)],
        takes_storage=not contraction.accumulates,
    )


def _tolerance(contraction: Contraction, target: Target | None, largest: float) -> float:
    depth, acc = prod(contraction.bounds[len(contraction.operands[-1]) :]), contraction.types.acc
    if acc in _ROUNDING:  # a 16-bit accumulator rounds at each step
        return _ROUNDING[acc] * sqrt(depth) * largest
    if target is None or not target.arch.startswith(("gfx11", "gfx12")) or acc[0] == "i":
        return 0.0
    # The least error can make a narrow result round the other way.
    stored = _ROUNDING.get(contraction.result, 0.0) * largest
    return min(_WMMA_ERROR * max(largest, 1), _UNDER_ONE) + stored


def _contract(contraction: Contraction, values: list[Any]) -> Any:
    arguments: list[Any] = []
    for operand, array in zip(contraction.operands[:-1], values, strict=False):
        steps = {
            loop: step * stride
            for axis, stride in zip(operand, array.strides, strict=True)
            for loop, step in axis
        }
        arguments += [
            as_strided(array, [contraction.bounds[loop] for loop in steps], list(steps.values())),
            list(steps),
        ]
    if len(arguments) == 8:  # scale each operand first, so that the rest is one matrix product
        for at in (0, 2):
            arguments[at] = np.einsum(
                *arguments[at : at + 2], *arguments[at + 4 : at + 6], arguments[at + 1]
            )
    return np.einsum(
        *arguments[:4], [axis[0][0] for axis in contraction.operands[-1]], optimize=True
    )


def _bits(values: Any, element: str) -> Any:
    bits = values.astype(_TYPES[element][0]).view(f"u{max(bit_width(element) // 8, 1)}")
    return bits[..., ::2] | bits[..., 1::2] << 4 if bit_width(element) == 4 else bits
