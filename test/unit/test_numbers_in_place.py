"""`check --run` on ops that are no plain formula: updates in place, split sums, odd inputs."""

import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iree_heur.drivers.kernels import items
from iree_heur.drivers.kernels.builder import default_builder
from iree_heur.drivers.numbers import elements, loops, made_up, rows, verdict
from iree_heur.lab.inputs import notation
from iree_heur.policy.loading import load_policy
from iree_heur_testing import in_place
from iree_heur_testing.builder import Program
from iree_heur_testing.families import reductions
from iree_heur_testing.run import CASES, file, heur
from iree_heur_testing.run import rows as table_rows

SAFE = load_policy("safe")
SPLIT = "--iree-dispatch-creation-enable-split-reduction"
MASKED_GATHER = """
func.func @f(%table: tensor<12x8xi32>, %old: tensor<6x8xi32>, %rows: tensor<6xi32>,
             %stale: tensor<6xi1>) -> tensor<6x8xi32> {
  %new = iree_linalg_ext.gather dimension_map = [0]
    ins(%table, %rows, %stale : tensor<12x8xi32>, tensor<6xi32>, tensor<6xi1>)
    outs(%old : tensor<6x8xi32>) -> tensor<6x8xi32>
  return %new : tensor<6x8xi32>
}"""
PINNED = """{compilation_info = #iree_codegen.compilation_info<
  lowering_config = #iree_gpu.lowering_config<{workgroup = [64, 0], thread = [1, 0]}>,
  translation_info = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse>
    workgroup_size = [64, 1, 1] subgroup_size = 64>>}"""


def _mapped(body, element="f32"):
    p = Program({"m": 100})
    return p.text(p.map([p.argument("m", element)], "m", element, body))


def _summed(length, element, combiner="add"):
    p = Program({"m": 64, "k": length})
    x = p.argument("mk", element)
    start = p.filled("m", element, combiner == "mul")
    body = [f"%r = arith.{combiner}f %a, %b : {element}"]
    return p.text(*p.generic([x], [start], body))


def _deep_product():
    p = Program({"m": 16, "n": 16, "k": 16384})
    left, right = p.argument("km", "f16"), p.argument("kn", "f16")
    return p.text(reductions.product(p, left, right, p.filled("mn", "f32")))


@pytest.fixture(scope="module")
def compiled():
    """From a program to the executable, name, target and code of each of its dispatches."""
    with default_builder(jobs=1) as builder:

        def compile_program(text, *flags, policy=SAFE):
            machine = items.machine("mi300x", policy, flags)
            (formed,) = builder.programs([(text.encode(), machine)])
            dispatches = [items.of_extracted(dispatch, machine) for dispatch in formed]
            requests = [
                (item, item.decide(machine.heuristic(policy)).config) for item in dispatches
            ]
            pairs = zip(dispatches, builder.build(requests), strict=True)
            return [(item.executable, item.name, machine.target, code) for item, (_, code) in pairs]

        yield compile_program


def without(pattern, dispatch):
    """The verdict when the kernel lacks the instructions that match."""
    *rest, code = dispatch
    damaged, count = re.subn(rf"\t{pattern}.*", "", code.assembly)
    assert count
    return verdict.of_executable(*rest, code._replace(assembly=damaged))


@pytest.mark.parametrize("kind", sorted({kind.__name__ for kind in in_place.KINDS}))
def test_an_update_in_place_is_right_and_is_not_without_its_stores(compiled, kind):
    dispatch = compiled(getattr(in_place, kind)(random.Random(3), 7))[-1]
    result = verdict.of_executable(*dispatch)
    assert result.describe().startswith("right: matches NumPy"), result
    assert without("(buffer|global)_store", dispatch).numbers == "wrong"


def test_rows_that_a_mask_leaves_alone_need_no_store(compiled):
    (dispatch,) = compiled(MASKED_GATHER)
    assert verdict.of_executable(*dispatch).numbers == "right"
    assert "though its value must change" in without("buffer_store", dispatch).detail


def test_llvm_cpu_agrees_on_a_scan_with_a_pinned_config(compiled):
    text = in_place.scan(random.Random(0), 64).replace(".scan ", f".scan {PINNED} ")
    *dispatch, code = compiled(text)[-1]
    assert "TileAndFuse" in dispatch[0]
    for on_cpu in (False, True):
        assert verdict.judge(verdict.subject(*dispatch, on_cpu=on_cpu), code).numbers == "right"


@pytest.mark.slow
def test_both_steps_of_a_split_reduction_are_run(compiled):
    parts, total = compiled(_deep_product(), SPLIT)
    assert "split_reduction_mapping" in parts[0]
    assert [verdict.of_executable(*step).numbers for step in (parts, total)] == ["right"] * 2
    assert without("v_(mfma|fma|pk_fma)", parts).numbers == "wrong"


def test_inputs_that_give_no_finite_result_are_replaced(compiled):
    (product,) = compiled(_summed(2048, "f32", "mul"))
    assert verdict.of_executable(*product).numbers == "right"
    assert without("v_(pk_)?mul_f32", product).numbers == "wrong"
    (never,) = compiled(_mapped(["%z = arith.subf %a, %a : f32", "%r = math.log %z : f32"]))
    assert "no finite result" in verdict.of_executable(*never).detail


def test_a_sum_in_the_programs_own_narrow_type_is_told_from_a_wrong_one(compiled):
    p = Program({"m": 64, "k": 1569})
    x = p.argument("mk", "f16")
    body = ["%s = math.sqrt %a : f16", "%r = arith.addf %s, %b : f16"]
    text = p.text(*p.generic([x], [p.filled("m", "f16", 2048)], body))
    (dispatch,) = compiled(text, policy=load_policy("upstream"))
    result = verdict.of_executable(*dispatch)
    assert result.numbers == "rounding", result
    assert "the program sums in f16" in result.detail
    assert without("v_add_f16", dispatch).numbers == "wrong"


@pytest.mark.quick
@pytest.mark.parametrize(("element", "limit"), [("f16", 2048), ("bf16", 256)])
def test_a_sum_in_program_order_stops_growing_where_the_type_does(element, limit):
    ones, zero = (lambda indices: np.ones_like(indices[1])), loops.constant(0)
    formula = loops.summed_in_order(loops.Nest((2, 5000), (0,)), ones, zero, element)
    assert (formula([np.arange(2)]) == limit).all()


@pytest.mark.quick
@given(st.lists(st.integers(0, 9), min_size=1, max_size=70))
def test_the_sorting_network_sorts_any_length(numbers):
    row = np.array(numbers)
    for lower, upper in rows._sorting_network(len(row)):
        row[lower], row[upper] = np.sort([row[lower], row[upper]], axis=0)
    assert list(row) == sorted(numbers)


@given(
    st.sampled_from(["f16", "bf16", "f32", "i32", "i64"]), st.integers(1, 9000), st.integers(0, 99)
)
def test_keys_differ_along_a_row(element, length, row):
    words = elements.packed(made_up._distinct(length, element), 64, element)
    keys = elements.read(words, 64, row * length + np.arange(length), element)
    assert np.isfinite(keys).all() and len(set(keys)) == length


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3))
def test_unique_indices_meet_every_row_once(table):
    count = int(np.prod(table))
    indices = made_up._indices(tuple(table), count, is_unique=True)(np.arange(count * len(table)))
    places = np.ravel_multi_index(indices.reshape(count, -1).T, table)
    assert sorted(places) == list(range(count))


def test_a_racing_load_is_a_fault_only_if_its_value_is_used():
    """The tile's padding lanes load the next workgroup's initial values, and select zero."""
    shape = notation.parse("einsum e+2g.a.f.b.c+2h,f.h.g.a.d->a.b.c.d.e 1x4x8x16x4x16x3x1 f16 +=")
    machine = items.machine("mi355x", SAFE)
    with default_builder(jobs=1) as builder:
        (formed,) = builder.dispatches([items.Item("", machine, None, shape=shape)])
        ((_, code),) = builder.build([(items.of_extracted(formed, machine), None)])
    dispatch = formed.executable, formed.name, machine.target
    assert verdict.of_executable(*dispatch, code).numbers == "right"
    # Now every lane's first initial value comes from the next workgroup's rows.
    shifted = re.sub(r"(buffer_load_dword .* offen)\n", r"\1 offset:1024\n", code.assembly, count=1)
    assert "race" in verdict.of_executable(*dispatch, code._replace(assembly=shifted)).detail
    program = file("conv.mlir", shape.program(machine.target))
    heur("run", program, "-t", "mi355x")


@pytest.mark.parametrize("width", [96, 1030, 4096])
def test_threads_that_share_a_scatters_slices_add_up_repeated_rows(width):
    text = (CASES / "rules" / "shared_slices.mlir").read_text().replace("1024", str(width))
    program = file("scatter.mlir", text.replace("240x", "24x").replace("100x", "5x"))
    (row,) = table_rows("check", "--run", program, "-t", "gfx1100", "-p", "tuned")
    assert (row["numbers"], row["mends"]) == ("right", "shared_slices")
