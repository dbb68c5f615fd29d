"""Which policy each way into the pass takes by default, and what it says of a wrong config."""

import re
from pathlib import Path

import pytest
from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from iree_heur import SelectLoweringStrategy, load_policy
from iree_heur.lab.inputs import notation
from iree_heur_testing.run import CASES, EXAMPLE, file, heur, rows, run

pytestmark = pytest.mark.quick

WRONG = "conv 2x18x18x128 by 160x3x3 g32"  # on gfx942, by `block_order`
TARGET = "--iree-gpu-test-target=gfx942"
OURS = "--iree-heur-select-lowering-strategy"
IREES = "--pass-pipeline=builtin.module(iree-llvmgpu-select-lowering-strategy)"
WARNING = "warning: stock IREE miscompiles this config"


@pytest.fixture
def wrong_function():
    return notation.parse(WRONG).contraction(None).function("main")


def test_our_pass_name_is_safe_and_irees_is_exact(wrong_function):
    path = file("wrong.mlir", wrong_function)
    stock = run("iree-opt", IREES, TARGET, path).stdout
    exact = run("iree-heur-opt", IREES, TARGET, path)
    assert (exact.stdout, exact.stderr) == (stock, "")
    default = run("iree-heur-opt", OURS, TARGET, path)
    assert default.stdout != stock and not default.stderr
    assert (
        default.stdout
        == run("iree-heur-opt", IREES, TARGET, path, "--iree-heur-policy=safe").stdout
    )
    named = run("iree-heur-opt", OURS, TARGET, path, "--iree-heur-policy=upstream")
    assert named.stdout == stock
    assert WARNING in named.stderr


def test_the_python_pass_is_safe_and_warns_if_told_otherwise(wrong_function, caplog):
    def configured(**options):
        with ir.Context():
            module, manager = ir.Module.parse(wrong_function), PassManager()
            manager.add(SelectLoweringStrategy(target="gfx942", **options))
            manager.run(module.operation)
            return str(module)

    by_default = configured()
    assert not caplog.text
    assert by_default != configured(policy="upstream")
    assert f"main: {WARNING}" in caplog.text


def test_where_no_rule_fires_the_default_gives_stocks_bytes():
    arguments = [EXAMPLE, "--iree-hal-target-device=hip", "--iree-rocm-target=mi300x", "-o"]
    heur("compile", *arguments, "ours.vmfb")
    run("iree-compile", *arguments, "stock.vmfb")
    assert Path("ours.vmfb").read_bytes() == Path("stock.vmfb").read_bytes()


@pytest.mark.parametrize(
    ("name", "text"),
    [("p.toml", "version = 1"), ("p.py", "def refine(inherited, case, plan):\n    return plan")],
)
def test_a_policy_file_that_names_no_base_builds_on_safe(name, text):
    assert load_policy(file(name, text)).built_in_base is load_policy("safe")


def test_diff_names_the_rule_that_moved_a_config():
    (row,) = rows("diff", WRONG, "-t", "gfx942", "-p", "safe")
    assert row["moved"] and row["step"] == "block_order"


@pytest.mark.parametrize(("policy", "is_right"), [("safe", True), ("upstream", False)])
def test_a_size_that_a_workload_repeats_does_not_displace_the_others(policy, is_right):
    target = "--iree-hal-target-device=hip", "--iree-rocm-target=mi300x"
    path, phase = CASES / "programs" / "repeated_workload.mlir", "--compile-to=executable-sources"
    text = heur("compile", path, *target, phase, "-p", policy).stdout
    operands = re.search(r"workgroup_count_from_slice\((.*?)\)", text)[1].split(", ")
    sizes = [operands[int(ordinal)] for ordinal in re.findall(r"workload.ordinal \S+, (\d)", text)]
    assert (sizes == ["%arg1", "%arg1", "%arg2"]) == is_right
