"""Programs that `tuned` rewrites: their results, and how each command shows them."""

import re
from pathlib import Path

import pytest

from iree_heur import compile_model, write_spec
from iree_heur.drivers.run.reference import can_decompose_attention
from iree_heur_testing import rewritten_runs
from iree_heur_testing.deciding import rewritten
from iree_heur_testing.run import SHARED, heur, needs_shared, program, rows, run

VIT = "attention 1x2x197x197x64"
MI300X = ["--iree-hal-target-device=hip", "--iree-rocm-target=mi300x"]


@pytest.mark.parametrize(
    ("name", "length", "target", "launches"),
    [
        ("pad_lengths with a mask", 1, "mi355x", 3),
        ("pad_head", 65, "gfx1100", 3),
        ("im2col", 3, "rx9070xt", 1),
        ("im2col with many filters", 1, "mi300x", 2),
        ("pad_depth", 63, "mi300x", 3),
        ("pad_rows", 1, "gfx1100", 2),
        ("split_reduction", 17, "mi300x", 2),
    ],
)
def test_a_rewritten_program_gives_the_results_of_the_unchanged_one(name, length, target, launches):
    outcome = rewritten_runs.outcome(rewritten_runs.PROGRAMS[name].format(length), target)
    assert outcome["matched"] and outcome["launches"] == launches


@pytest.mark.parametrize(
    ("shape", "launches"),
    [("181x256x?59 tA", 1), ("181x256x?2000 tA", 2), ("conv ?2x8x8x16 by 32x3x3 p1", 1)],
)
def test_a_matmul_gathers_its_own_operands_where_a_copy_would_cost_more(shape, launches):
    checked = rows("check", "--run", shape, "-t", "mi300x", "-p", "tuned")
    assert [row["numbers"] for row in checked] == ["right"] * launches
    assert "MFMA" in checked[0]["config"]


@pytest.mark.parametrize(("tokens", "has_mma"), [(16, False), (128, True)])
def test_a_matmul_with_few_results_keeps_the_config_of_a_reduction(tokens, has_mma):
    (row,) = rows("explain", f"?{tokens}x256x4096 tB", "-t", "mi300x", "-p", "tuned")
    assert ("MFMA" in row["config"]) == has_mma


def test_few_results_get_the_matrix_units_where_stock_would_make_no_reduction():
    (row,) = rows("explain", "conv ?3x14x14x32 by 32x1x1 bf16 s2", "-t", "gfx1100", "-p", "tuned")
    assert "WMMA" in row["config"]


@pytest.mark.parametrize(
    ("queries", "keys", "hidden"),
    [(20, 150, "least"), (20, 20, "false"), (2, 2048, "minus infinity")],
)
def test_a_row_whose_keys_are_all_hidden_stays_as_it_was(queries, keys, hidden, tmp_path):
    shape, *options = rewritten_runs.with_hidden_rows(queries, keys, hidden, tmp_path)
    outcome = rewritten_runs.outcome(shape, "mi300x", *options)
    assert outcome["matched"] and outcome["launches"] > 1


@pytest.mark.parametrize(
    ("shape", "target"),
    [
        (VIT, "sm_80"),  # its kernels could not be run
        ("attention 1x2x197x197x64 f32", "gfx1100"),  # the precision is never lowered
        ("conv ?2x14x14x32 by 32x3x3 p1 g32", "mi300x"),  # a depthwise one is no matmul
        ("attention 1x2x256x77x64", "mi300x"),  # a config serves
        ("attention 1x2x?16x?16x64 mask", "mi300x"),  # the launches would cost more
        ("attention 2x12x?16x28x32 mask", "rx9070xt"),
        ("4096x4096x16384", "mi300x"),  # the chip is full
    ],
)
def test_what_a_rewrite_would_not_help_is_left_as_it_is(shape, target):
    assert not any(item.origin.rewrites for item in rewritten(shape, target, "tuned"))


@pytest.mark.skipif(not can_decompose_attention(), reason="it needs IREE 3.14")
def test_the_reference_is_right_where_llvm_cpus_own_attention_is_not():
    assert rewritten_runs.outcome("attention 1x1x43x43x160 bf16", "rx9070xt")["matched"]


def test_the_reference_keeps_the_small_weights_of_many_keys():
    assert rewritten_runs.outcome("attention 1x1x16x2048x32 mask", "rx9070xt")["matched"]


def test_every_report_shows_the_added_copies_beside_the_op():
    arguments = VIT, "-t", "mi300x", "-p", "tuned"
    explained = rows("explain", *arguments, "-p", "upstream")
    assert [
        (row["policy"], row["mends"]) for row in explained if row["problem"] == f"{VIT} f16"
    ] == [
        ("tuned", "pad_lengths; masked_tiles"),
        ("upstream", None),
    ]
    assert len(explained) == 3
    moves = rows("diff", *arguments)
    assert [(row["step"], row["baseline_reason"]) for row in moves] == [
        ("pad_lengths", None),
        ("pad_lengths", "no such dispatch"),
    ]
    assert [row["status"] for row in rows("check", *arguments, "--baseline", "safe")] == ["ok"] * 2
    text = " ".join(heur("profile", *arguments, "--baseline", "upstream").stdout.split())
    assert float(re.search(r"in 2 launches, against .*? \(([\d.]+)x as fast", text)[1]) > 5
    (stock,) = rows("profile", VIT, "-t", "mi300x")
    assert "With `-p tuned` the estimate is" in stock["advice"]


def test_a_config_goes_to_the_op_as_it_stands_or_else_to_the_rewritten_one():
    config = "16x32x64 MFMA_F32_16x16x16_F16 2sg"
    (row,) = rows("explain", "16x768x16384", "-t", "mi300x", "-p", "tuned", "--config", config)
    assert row["config"] == config
    config = "1x32x64x64 VMFMA_F32_16x16x32_F16+MFMA_F32_16x16x16_F16 2sg"
    first, *_ = rows("explain", VIT, "-t", "mi300x", "-p", "tuned", "--config", config)
    assert first["config"] == config


def test_compile_says_what_it_rewrote_and_a_spec_what_it_lacks():
    arguments = [program(VIT), *MI300X, "--compile-to=executable-configurations"]
    summary = compile_model([*arguments, "-o", "out.mlir"], "tuned", verify=False)
    assert (summary.taken, summary.notes) == (
        2,
        ("rewrote attention 2x197x197x64 f16 (pad_lengths)",),
    )
    summary = write_spec([*arguments[:-1], "-o", "spec.mlir"], "tuned", verify=False)
    assert summary.taken == 1 and "lacks what `compile` gains by rewriting" in summary.notes[0]
    with_spec = [*arguments, "--iree-codegen-tuning-spec-path=spec.mlir", "-o", "out.mlir"]
    assert compile_model(with_spec, "tuned", verify=False).notes == ()


def test_a_dump_of_sources_holds_only_the_program_that_is_built():
    source = program("attention 1x8x?300x?300x64")
    inputs = ["--input=1x8x1x300x64xf16", *["--input=1x8x300x64xf16"] * 2]
    dump = "--iree-hal-dump-executable-sources-to=dump", "--compile-to=executable-sources"
    run("iree-heur", "compile", source, *MI300X, "-p", "tuned", *inputs, *dump, "-o", "out.mlir")
    dumped = [path.read_text() for path in Path("dump").iterdir()]
    assert (len(dumped), sum("attention" in text for text in dumped)) == (2, 1)


@needs_shared
@pytest.mark.slow
def test_a_model_with_a_dynamic_batch_and_length_is_right_once_rewritten():
    model, inputs = SHARED / "models" / "minilm_dyn.mlir", ["--input=2x7xi64"] * 2
    assert rewritten_runs.outcome(model, "mi300x", *inputs)["matched"]


@pytest.mark.parametrize(
    "shape",
    [
        "attention 1x1x?70x?64x160",  # llvm-cpu would be a wrong reference for this head
        "attention 1x2x70x32x40 mask",  # only the head needs padding, but the queries are ragged
    ],
)
def test_a_result_that_is_cut_back_is_right_and_stays_in_registers(shape):
    checked = rows("check", "--run", shape, "-t", "mi300x", "-p", "tuned")
    assert {(row["numbers"], row["finding"]) for row in checked} == {("right", None)}


@pytest.mark.parametrize(("queries", "multiple"), [(16, 16), (388, 64)])
def test_few_dynamic_queries_are_padded_less_however_the_heads_are_grouped(queries, multiple):
    first, *_ = rewritten(f"attention 1x3x?{queries}x183x64 kv1", "mi355x", "tuned")
    assert f"a multiple of {multiple}" in dict(first.origin.rewrites)["pad_lengths"]
