"""Rules of `tuned` whose faults show once a kernel is compiled, mostly those of fused ops."""

import pytest

from iree_heur_testing.builder import Program, conversion
from iree_heur_testing.layers import onnx_text, product
from iree_heur_testing.run import CASES, file, rows

FP8_DECODE = "attention 32x8x1x1024x128 f8E4M3FN"


def ragged_layer_with_an_activation():
    program = Program({"m": 4000, "n": 4096, "k": 4096})
    lhs, rhs = program.argument("mk", "f16"), program.argument("nk", "f16")
    value = product(program, lhs, rhs, program.filled("mn", "f32"))
    body = ["%e = math.erf %a : f32", "%r = arith.mulf %a, %e : f32"]
    return file("layer.mlir", program.text(program.map([value], "mn", "f32", body)))


def ragged_layer_from_a_bias():
    program = Program({"m": 96, "n": 784, "k": 320})
    lhs, rhs = program.argument("mk", "f32"), program.argument("kn", "f32")
    copy = [conversion("%r", "%a", "f32", "f32")]
    bias = program.map([program.argument("m", "f32")], "mn", "f32", copy)
    return file("layer.mlir", program.text(product(program, lhs, rhs, bias)))


def onnx_convolution(*sizes):
    return lambda: file("conv.mlir", onnx_text(*sizes, stride=1, has_relu=True))


@pytest.mark.parametrize(
    ("program", "target"),
    [
        (onnx_convolution(32, 2, 16, 32, 56, 3, "f16"), "rx9070xt"),  # two tiles on an outer loop
        (onnx_convolution(32, 32, 16, 16, 112, 3, "f32"), "mi300x"),  # a mere broadcast
        (onnx_convolution(8, 4, 24, 32, 14, 1, "f16"), "rx9070xt"),  # ragged rows, an epilogue
        (onnx_convolution(8, 2, 56, 16, 28, 1, "f32"), "gfx1100"),  # one bias for a thread's row
    ],
)
@pytest.mark.slow
def test_a_healthy_kernel_beside_a_fault_is_left_alone(program, target):
    found = rows("check", "--run", program(), "-t", target, "-p", "tuned")
    (row,) = (each for each in found if "memcpy" not in each["name"])
    assert (row["mends"] or "", row["numbers"]) == ("", "right")


@pytest.mark.parametrize(
    ("key", "off", "program", "target"),
    [
        ("mend.default.ragged_init", "false", "grouped_conv_bias_f16.mlir", "gfx942"),
        ("mend.default.stored_init", "false", "grouped_conv_bias.mlir", "mi300x"),
        ("mend.default.long_epilogue", "0", ragged_layer_with_an_activation, "mi355x"),
        ("simt_matmul.default.ragged_epilogue", "false", ragged_layer_from_a_bias, "gfx1100"),
        ("simt_matmul.default.long_row", "false", lambda: "16x512x256 f32 out=f16", "rx9070xt"),
        ("attention_reduction.default.narrow_keys", "false", lambda: FP8_DECODE, "rx9070xt"),
        ("elementwise.default.whole_words", "false", lambda: "100x64x32 mxfp4", "mi355x"),
        ("simt_matmul.default.outer_steps", "false", "weight_gradient_f32.mlir", "gfx1100"),
        ("reduction.default.strided_operand", "false", "strided_pointwise_conv.mlir", "mi300x"),
    ],
)
@pytest.mark.slow
def test_a_rule_mends_its_fault_and_can_be_switched_off(key, off, program, target):
    path = program() if callable(program) else CASES / "programs" / program
    arguments = "check", path, "-t", target, "-p", "tuned"
    arguments += "--set", "rewrite.default.split_reduction=0"  # as the pass meets the op
    assert any(key.split(".")[-1] in (row["mends"] or "") for row in rows(*arguments))
    broken = rows(*arguments, "--set", f"{key}={off}", "--timeout", "3", status=1)
    assert any(row["finding"] for row in broken)
