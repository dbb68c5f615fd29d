"""What `tuned` puts on the matrix units although stock does not."""

from pathlib import Path

import pytest

from iree_heur_testing.deciding import decisions
from iree_heur_testing.run import file, program, rows


@pytest.mark.parametrize(
    ("shape", "target", "rules"),
    [
        ("?277x296x64 tB", "mi355x", "dynamic_size"),
        ("?3x50x96x64", "gfx1100", "dynamic_size"),
        ("?3x64x64x37 tB +=", "mi300x", "dynamic_size; ragged_accumulator"),
        ("attention 1x1x64x77x64", "mi300x", "masked_tiles"),
        ("attention 1x1x50x64x80", "rx9070xt", "masked_tiles; unpromoted"),
    ],
)
def test_the_kernel_has_an_intrinsic_and_is_healthy_and_right(shape, target, rules):
    (row,) = rows("check", shape, "-t", target, "-p", "tuned", "--run")
    assert row["mends"].startswith(rules)
    assert "MFMA" in row["config"] or "WMMA" in row["config"]
    assert row["numbers"] == "right"


@pytest.mark.parametrize(
    ("shape", "target"),
    [
        ("40x200x?40", "mi300x"),  # IREE would pad K to 2**53
        ("attention 1x2x197x197x64", "mi300x"),  # two masks do not compile
        ("attention 1x2x256x256x40", "mi300x"),
        ("?512x1536x576 f32", "gfx1100"),  # the precision is never lowered
        ("?512x1536x576", "sm_80"),
    ],
)
def test_what_no_config_can_put_there_keeps_safes_config(shape, target):
    (tuned,), (safe,) = (decisions(shape, target, policy) for policy in ("tuned", "safe"))
    assert tuned.strategy.kind not in ("mma", "attention")
    assert tuned.strategy is safe.strategy


@pytest.mark.parametrize(("size", "rows_in_a_tile"), [(16, 16), (4096, 128)])
def test_the_tile_is_sized_for_the_given_size(size, rows_in_a_tile):
    (row,) = rows("explain", f"?{size}x4096x4096 tB", "-t", "mi300x", "-p", "tuned")
    assert row["config"].startswith(f"{rows_in_a_tile}x")


def test_with_no_size_given_the_tile_is_within_the_programs_own_bound():
    lines = Path(program("?512x4096x4096 tB")).read_text().replace("(%in0:", "(%any:").splitlines()
    lines[2:3] = [
        "%given = tensor.dim %any, %axis1 : tensor<1x?x4096xf16>",
        "%size1 = util.assume.int %given<umax = 32> : index",
        "%in0 = flow.tensor.tie_shape %any : tensor<1x?x4096xf16>{%size1}",
    ]
    bounded = "\n".join(lines)
    (row,) = rows("explain", file("bounded.mlir", bounded), "-t", "mi300x", "-p", "tuned")
    assert row["config"].startswith("32x")


def test_no_figure_is_given_for_the_size_that_stands_in():
    (row,) = rows("explain", "?512x1536x576 tB", "-t", "mi300x", "-p", "tuned")
    assert "padded" in row["config"]
    assert [row[key] for key in ("workgroups", "padding_waste", "predicted_us")] == [None] * 3
