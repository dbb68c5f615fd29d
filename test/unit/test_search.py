"""`compile` under `tuned` checks its own kernels, and `--search` looks for faster ones."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from iree_heur import HeurError, compile_model, write_spec
from iree_heur.drivers.kernels.repair import repaired
from iree_heur.policy.policy import built_in
from iree_heur.toolchain.kernels import Kernel
from iree_heur_testing.deciding import items_of
from iree_heur_testing.run import CASES, EXAMPLE, file, heur, program, rows

MI300X = ["--iree-hal-target-device=hip", "--iree-rocm-target=mi300x"]
SELECTED = ["--compile-to=executable-configurations", "-o", "out.mlir"]
RX9070XT = ["--iree-hal-target-device=hip", "--iree-rocm-target=rx9070xt"]
SPILLING = "attention 2x8x128x128x128 f8E4M3FN"  # on that chip, under the rules alone


@pytest.mark.slow
def test_tuned_replaces_its_own_unhealthy_config_by_default_and_check_says_so():
    policy, path = file("mine.toml", 'base = "tuned"'), program(SPILLING)
    said = heur("compile", path, *RX9070XT, "-p", policy, *SELECTED).stderr
    replacement = re.search(r"spills.*; candidate \d+ is healthy, (.*)", said)[1]
    (row,) = rows("check", path, "-t", "rx9070xt", "-p", policy, status=1)
    assert row["compile_would"] == f"take {replacement}, which is healthy"
    unchecked = heur("compile", path, *RX9070XT, "-p", policy, "--no-verify", *SELECTED).stderr
    assert "verified" not in unchecked


@pytest.mark.slow
def test_a_config_of_the_users_own_is_reported_and_only_verify_replaces_it():
    policy = file("mine.toml", 'base = "tuned"\nattention_reduction.default.bounded_keys = false\n')
    target = "--iree-hal-target-device=hip", "--iree-rocm-target=gfx1100", "--iree-opt-level=O3"
    arguments = [CASES / "unhealthy" / "bounded_pages.mlir", *target, *SELECTED]
    finding, total = compile_model(arguments, policy).notes
    assert "scratch" in finding and "your policy chose this config, so it stays" in finding
    assert "0 replaced, 1 still unhealthy" in total
    assert "1 replaced" in compile_model(arguments, policy, verify=True).notes[-1]


def test_the_search_for_a_healthy_config_gives_up_on_a_kernel_that_always_times_out():
    hanging = SimpleNamespace(kernels=lambda requests, run: [Kernel("timeout")] * len(requests))
    (repair,) = repaired(items_of("4096x4096x4096", "mi300x"), built_in("tuned"), hanging, False)
    assert repair.outcome() == "none of 6 other candidates is healthy"


def test_only_tuned_verifies_unasked():
    assert compile_model([EXAMPLE, *MI300X, *SELECTED]).notes == ()
    with pytest.raises(HeurError, match="--strict is a part of --verify"):
        compile_model([EXAMPLE, *MI300X, *SELECTED], "tuned", verify=False, strict=True)


@pytest.mark.slow
def test_a_dynamic_fp8_attention_does_not_spill_without_its_rewrite():
    path = CASES / "unhealthy" / "dynamic_f8_attention.mlir"
    setting = "--set", "rewrite.default.pad_lengths=false"  # as in a spec
    (row,) = rows("check", path, "-t", "mi300x", "-p", "tuned", *setting)
    assert row["finding"] is None and "narrow_keys" in row["mends"]


@pytest.mark.parametrize("name", ["batch_norm", "residual_on_rdna3", "wide_projection"])
@pytest.mark.slow
def test_the_rules_alone_leave_no_finding_where_stock_has_none(name):
    flags = ["--iree-opt-level=O3"] * (name == "batch_norm")
    setting = "--set", "rewrite.default.split_reduction=0"
    checked = rows("check", CASES / "unhealthy" / f"{name}.mlir", "-p", "tuned", *setting, *flags)
    assert [row["status"] for row in checked] == ["ok"]


def test_a_search_from_safe_finds_the_matrix_units_and_a_spec_carries_them():
    arguments = [program("attention 1x8x128x128x80"), *MI300X, "-o", "spec.mlir"]
    notes = write_spec(arguments, search=True, budget=0.001, jobs=1).notes
    assert re.search(r"becomes .*MFMA.* an estimated [\d.]+ us and [\d.]+ us", notes[1])
    assert "nothing was timed" in notes[2]
    assert "MFMA" in Path("spec.mlir").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--budget", "5"], "--budget is a part of --search"),
        (["--search", "--budget", "0"], "--budget takes seconds"),
        (["--search", "--no-verify"], "does not go with --no-verify"),
        (["--search", "--config", "64x64x64 MFMA_F32_16x16x16_F16 4sg"], "takes no --config"),
    ],
)
def test_options_that_do_not_fit_together_are_refused(options, cause):
    assert cause in heur("compile", EXAMPLE, *MI300X, *SELECTED, *options, status=1).stderr


def test_tune_can_list_its_candidates_by_their_profiles():
    shape = "?512x512x128 tB", "-t", "mi300x"
    own, best = rows("tune", *shape, "--list", "--by-profile", "--candidates", "2")
    assert "reduction" in own["config"] and "MFMA" in best["config"]
