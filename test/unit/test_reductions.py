"""Matvecs, reductions and elementwise ops under a policy: steps, candidates and `tuned`'s rules."""

import random
import re

import pytest

from iree_heur.heuristics import explain
from iree_heur.heuristics.select import Heuristic
from iree_heur.heuristics.stock.elementwise.strategies import PerThread
from iree_heur.heuristics.stock.reduction.strategy import Reduction
from iree_heur.ir.read.targets import named_target
from iree_heur.policy.loading import load_policy
from iree_heur.support.errors import PolicyError
from iree_heur.toolchain import kernels, targets
from iree_heur_testing import dispatch_parity, exports, forming
from iree_heur_testing.builder import Program
from iree_heur_testing.families import elementwise, memory_bound, reductions
from iree_heur_testing.formed import as_dispatch
from iree_heur_testing.run import CASES, ROOT, file, rows

PROGRAMS = ROOT / "test" / "cases" / "programs"


def softmax(m, k, axes="mk"):
    p = Program({"m": m, "k": k})
    return p.text(reductions.softmax(p, p.argument(axes, "f32"), "k"))


def best_of(k, element="f32", m=4):
    p = Program({"m": m, "k": k})
    return p.text(reductions.arg_compare(p, p.argument("mk", element), "k")[1])


def matvec(n, k):
    p = Program({"n": n, "k": k})
    operands = p.argument("k", "f16"), p.argument("nk", "f16"), p.filled("n", "f32")
    return p.text(reductions.product(p, *operands))


def int4_matvec(group, n=4096):
    p = Program({"n": n, "k": 18, "j": group})
    weights = reductions.dequantized(p, "nkj", "i4", "f16")
    return p.text(reductions.product(p, p.argument("kj", "f16"), weights, p.filled("n", "f32")))


def rms_norm(k):
    p = Program({"k": k})
    return p.text(reductions.normalized(p, p.argument("k", "f16"), "", centred=False))


def bias():
    p = Program({"m": 512, "n": 4096})
    return p.text(p.binary("add", p.argument("mn", "f16"), p.argument("n", "f16")))


def dispatches(programs):
    found = []
    executables = forming.dispatches({f"p{i}": text for i, text in enumerate(programs)}, "mi300x")
    dispatch_parity.ours(executables, "mi300x", [], lambda it: found.append(it.dispatch.detached()))
    return found


def heuristic(policy, target="mi300x"):
    loaded = load_policy(policy)
    return Heuristic(named_target(target, loaded), loaded)


# A rule, a program on which it fires, and one like it that stock compiles well.
RULES = [
    ("elementwise.whole_rows", softmax(4, 50257), softmax(4, 101)),
    ("elementwise.whole_rows", softmax(256, 4096, "km"), softmax(256, 64, "km")),
    ("reduction.first_index", best_of(1024, m=4096), best_of(256, m=4096)),
    ("elementwise.unstepped_row", best_of(101), best_of(10)),
    ("reduction.one_subgroup", best_of(256000), best_of(256)),
    ("reduction.unshared_compare", best_of("?"), best_of(256, "i16")),
    ("reduction.whole_bytes", int4_matvec(32), int4_matvec(128)),
    ("reduction.row_registers", matvec(16, 16384), matvec(8, 16384)),
    ("reduction.lone_row", rms_norm(30011), rms_norm(1001)),
]


def compiled(programs, policy, target="mi300x"):
    """The rules that fired on each dispatch, and its kernel."""
    formed = forming.dispatches({f"p{i}": text for i, text in enumerate(programs)}, target)
    fired = []
    configured = dispatch_parity.ours(
        formed, target, [], lambda it: fired.append(explain.columns(it.decision)["mends"]), policy
    )
    flags, built = targets.compile_flags(target, {}), []
    for text in configured.values():
        name = re.search(r"func\.func @(\w+)", text)[1]
        module = forming.module_of([text.replace(" private ", " public ", 1)], target)
        built.append(kernels.build(module, name, flags, timeout=60))
    return fired, built


def test_each_rule_gives_a_healthy_kernel():
    fired, built = compiled([program for _, program, _ in RULES], "tuned")
    assert [each.split(";")[0] for each in fired] == [key.partition(".")[2] for key, _, _ in RULES]
    assert [kernel.finding() for kernel in built] == [""] * len(RULES)


def test_tuned_gives_the_first_index_of_the_largest_element():
    programs = [best_of(100, "f16", m=77), best_of(128, "i8", m=77), best_of(4096, m=77)]
    paths = [file(f"p{number}.mlir", text) for number, text in enumerate(programs)]
    found = rows("check", "--run", *paths, "-t", "mi300x", "-p", "tuned")
    assert [row["numbers"] for row in found] == ["right"] * 3


def test_many_rows_of_short_loads_are_halved_far_enough():
    fired, (kernel,) = compiled([int4_matvec(32, n=896)], "tuned")
    assert (fired, kernel.finding()) == (["whole_bytes; row_registers"], "")


def test_stock_has_the_faults_that_are_quick_to_show():
    _, built = compiled([program for _, program, _ in RULES[3:]], "upstream")
    assert [kernel.is_healthy for kernel in built] == [False] * len(RULES[3:])


def test_a_rule_leaves_what_is_well_and_can_be_switched_off():
    found = dispatches([program for _, *pair in RULES for program in pair])
    stock, tuned = heuristic("upstream"), heuristic("tuned")
    for (key, *_), faulty, well in zip(RULES, found[::2], found[1::2], strict=True):
        table, name = key.split(".")
        value = 0 if table == "elementwise" or name in ("row_registers", "first_index") else "false"
        off = heuristic(file(f"{name}.toml", f'base = "tuned"\n{table}.default.{name} = {value}'))
        assert tuned.decide(well).config == stock.decide(well).config, key
        assert tuned.decide(faulty).config != stock.decide(faulty).config, key
        assert name not in (explain.columns(off.decide(faulty))["mends"] or ""), key


@pytest.mark.parametrize(
    ("name", "target", "rule"),
    [("softmax_odd_length", "gfx942", "whole_rows"), ("batch_matvec", "mi355x", "row_registers")],
)
def test_tuned_compiles_the_reported_programs_clean(name, target, rule):
    fired, built = compiled([(PROGRAMS / f"{name}.mlir").read_text()], "tuned", target)
    assert fired[-1] == rule
    assert all(kernel.is_healthy for kernel in built)


def test_every_choice_of_tuned_and_every_candidate_is_legal_and_distinct():
    rng = random.Random(0)
    programs = [family.program(rng) for family in (memory_bound, reductions, elementwise) * 6]
    compared = 0
    for dispatch in dispatches(programs):
        for each in (heuristic("tuned"), heuristic("tuned", "gfx1100")):
            decision = each.decide(dispatch)
            if isinstance(decision.strategy, Reduction | PerThread):
                others = [it.config for it in each.candidates(decision)][1:]
                assert set(each.fallbacks(decision)) == set(others)
                texts = {
                    (it.lowering_config(), it.translation_info(), it.other_attributes())
                    for it in others
                }
                assert len(texts) == len(others)
                assert list(explain.events(decision))
                compared += bool(others)
    assert compared >= 24


def test_the_first_fallback_of_a_row_that_stalls_stock_is_tuneds_choice():
    (dispatch,) = dispatches([softmax(4, 50257)])
    stock = heuristic("upstream")
    first = next(stock.fallbacks(stock.decide(dispatch)))
    assert first == heuristic("tuned").decide(dispatch).config
    assert first.describe() == "1x4096 reduction v4 1024t"


def test_keys_and_steps_move_the_config():
    found = dispatches([matvec(4096, 4096), bias()])
    tables = "reduction.mi300x.threads_per_row = 16\nelementwise.cdna3.subgroups = 4"
    steps = (
        "class reduction:\n"
        "    def thread_loads(inherited, case): return inherited(case) // 2\n"
        "class elementwise:\n"
        "    def vector_width(inherited, case, threads): return 2\n"
    )
    expected = {
        "upstream": ["8x512 reduction v8 64t", "1x512 per-thread 1x8 64t"],
        file("p.toml", tables): ["2x512 reduction v8 64t", "1x2048 per-thread 1x8 256t"],
        file("p.py", steps): ["8x256 reduction v4 64t", "1x128 per-thread 1x2 64t"],
    }
    for policy, configs in expected.items():
        assert [heuristic(policy).decide(each).config.describe() for each in found] == configs


def test_no_candidate_steps_through_an_arg_compare_on_tile_and_fuse():
    (dispatch,) = dispatches([best_of(100)])
    stock = heuristic("upstream")
    configs = [each.config.lowering_config() for each in stock.candidates(stock.decide(dispatch))]
    assert len(configs) > 1
    assert not any(re.search(r"\breduction = \[0, [1-9]", each) for each in configs)


def test_a_matvec_of_no_rows_takes_one_as_in_stock():
    p = Program({"m": 0, "n": 64, "k": 64})
    operands = p.argument("mk", "i32"), p.argument("kn", "i32"), p.filled("mn", "i32")
    (dispatch,) = dispatches([as_dispatch(p, reductions.product(p, *operands))])
    assert heuristic("upstream", "gfx1201").decide(dispatch).config.workgroup == (1, 1, 0)


def test_an_illegal_plan_is_refused_with_its_cause():
    shared, own = dispatches([matvec(4096, 4096), bias()])
    for number, (dispatch, table, change, cause) in enumerate(
        [
            (shared, "reduction", "threads=96", "96 threads are no whole subgroups"),
            (shared, "reduction", "threads=2048", "threads exceed mi300x's 1024"),
            (shared, "reduction", "workgroup=(1, 8)", "must be 0 on just the reduced loops"),
            (own, "elementwise", "thread=(1, 3)", "no multiple of a thread's 3"),
            (own, "elementwise", "workgroup=(1,)", "one size for each of the 2 loops"),
        ]
    ):
        step = f"class {table}:\n  def refine(_, case, plan): return plan._replace({change})"
        with pytest.raises(PolicyError, match=cause):
            heuristic(file(f"p{number}.py", step)).decide(dispatch)


def _exported(seed, kind, wanted):
    """The first program of that kind whose text has these sizes and type."""
    rng = random.Random(seed)
    texts = (kind(rng) for _ in range(100_000))
    return file("norm.mlir", next(text for text in texts if wanted in text.partition("\n")[0]))


@pytest.mark.parametrize(
    ("kind", "wanted", "target"),
    [
        (exports.batch_norm, "%v0: !torch.vtensor<[32,640,7,7],f32>", "mi355x"),  # one masked step
        (exports.group_norm, "%dy: !torch.vtensor<[8,32,20,784],f16>", "mi355x"),  # stored product
        (exports.layer_norm, "%v0: !torch.vtensor<[8,640,7,7],bf16>", "rx9070xt"),  # 245 steps
        (exports.layer_norm, "%v0: !torch.vtensor<[2,320,64,64],bf16>", "gfx1100"),  # too few lanes
    ],
)
@pytest.mark.slow
def test_exported_norms_are_healthy_and_right(kind, wanted, target):
    arguments = "-t", target, "-p", "tuned", "--iree-opt-level=O3", "--timeout", "10"
    checked = rows("check", "--run", _exported(0, kind, wanted), *arguments)
    assert {(row["numbers"], row["finding"]) for row in checked} == {("right", None)}


@pytest.mark.parametrize(
    ("program", "target", "rule"),
    [
        ("softmax 4096x49 f16", "mi300x", "whole_rows"),  # a thread's 8 packed rows
        (CASES / "rules" / "held_row.mlir", "gfx1100", "held_row"),
        (CASES / "unhealthy" / "split_narrow_sum.mlir", "mi355x", "short_sums"),  # a unit loop
    ],
)
def test_short_rows_are_healthy_and_right(program, target, rule):
    arguments = "-t", target, "-p", "tuned", "--iree-opt-level=O3", "--timeout", "10"
    checked = rows("check", "--run", program, *arguments)
    assert {(row["numbers"], row["finding"]) for row in checked} == {("right", None)}
    assert any(rule in (row["mends"] or "") for row in checked)


def test_a_narrow_sum_of_a_stored_product_compiles_and_is_right_by_default():
    path = CASES / "unhealthy" / "stored_column_sum.mlir"
    (row,) = rows("check", "--run", path, "-t", "mi300x", "--iree-opt-level=O3", "-p", "safe")
    assert (row["numbers"], row["mends"]) == ("right", "narrow_sums")
