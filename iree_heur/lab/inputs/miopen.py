"""Convolutions as MIOpenDriver and BOO take them: one command a line."""

import re
from typing import Literal

from iree_heur.lab.inputs import notation
from iree_heur.lab.inputs.shapes import Conv
from iree_heur.support.errors import HeurError

COMMAND = re.compile(r"\bconv(|fp16|bfp16|int8|fp8|bfp8|fp64)\s+(-.*)", re.IGNORECASE)
_TYPES = {
    "": "f32",
    "fp16": "f16",
    "bfp16": "bf16",
    "int8": "i8",
    "fp8": "f8",
    "bfp8": "f8E5M2",
    "fp64": "f64",
}
# Short name, long name, and the driver's default.
_OPTIONS = {
    long: (short, default)
    for short, long, default in [
        *(("n", "batchsize", 100), ("c", "in_channels", 3), ("k", "out_channels", 32)),
        *(("!", "in_d", 32), ("H", "in_h", 32), ("W", "in_w", 32)),
        *(("@", "fil_d", 3), ("y", "fil_h", 3), ("x", "fil_w", 3)),
        *(("$", "pad_d", 0), ("p", "pad_h", 0), ("q", "pad_w", 0)),
        *(("#", "conv_stride_d", 1), ("u", "conv_stride_h", 1), ("v", "conv_stride_w", 1)),
        *(("^", "dilation_d", 1), ("l", "dilation_h", 1), ("j", "dilation_w", 1)),
        *(("g", "group_count", 1), ("F", "forw", 0), ("_", "spatial_dim", 2)),
    ]
}
_DIRECTIONS: dict[int, Literal["forward", "data", "weights"]] = {
    1: "forward",
    2: "data",
    4: "weights",
}


def parse(command: re.Match[str]) -> list[Conv]:
    """One convolution for each direction that `-F` asks for; 0 asks for all."""
    words = command[2].strip("\"'`|, ").replace("=", " ").split()
    if len(words) % 2 or not all(word.startswith("-") for word in words[::2]):
        raise HeurError("every option of a convolution command needs one value")
    given = {name.lstrip("-"): value for name, value in zip(words[::2], words[1::2], strict=True)}
    if (mode := given.get("m", given.get("mode", "conv"))) != "conv":
        raise HeurError(f"mode '{mode}' is not read; write it as the data gradient, -F 2")

    def number(long: str) -> int:
        short, default = _OPTIONS[long]
        value = given.get(short, given.get(long, str(default)))
        if not value.isdecimal():
            raise HeurError(f"-{short} (--{long}) is '{value}', not a whole number")
        return notation.whole(value)

    if number("spatial_dim") not in (2, 3) or number("forw") > 7:
        raise HeurError("--spatial_dim is 2 or 3, and -F is a sum of 1, 2 and 4")
    image, window, padding, stride, dilation = (
        tuple(number(f"{prefix}_{axis}") for axis in "dhw"[-number("spatial_dim") :])
        for prefix in ("in", "fil", "pad", "conv_stride", "dilation")
    )
    data = given.get("in_layout", given.get("I", "NCHW"))
    weights = given.get("fil_layout", given.get("f", data))
    output = given.get("out_layout", given.get("O", data))
    dtype = _TYPES[command[1].lower()]
    forward = Conv(
        number("batchsize"), number("in_channels"), image, number("out_channels"), window,
        padding, stride, dilation, dtype, number("group_count"),
        layouts=(notation.layout(data), notation.layout(weights), notation.layout(output)),
        result=dtype if dtype in ("f16", "bf16") else "",
    )  # fmt: skip
    asked = number("forw") or 7
    return [
        forward._replace(direction=way).checked() for bit, way in _DIRECTIONS.items() if asked & bit
    ]
