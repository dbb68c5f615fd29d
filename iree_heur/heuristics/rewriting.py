"""Chooses how one op of a program is rewritten, by the policy's rules."""

from functools import cache

from iree_heur.heuristics.context import SelectionContext
from iree_heur.heuristics.rules import runner
from iree_heur.heuristics.rules.program_op import KIND, Outcome, ProgramOp
from iree_heur.heuristics.select import Heuristic
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.graph import ATTENTIONS, ONLINE_ATTENTION, STORES, Graph, Op, Operand, Use
from iree_heur.model.problem import Loops, Problem, Sizes
from iree_heur.model.rewrite import Reasons, Rewrite
from iree_heur.model.trace import Trace
from iree_heur.support.errors import PolicyError

_PLAIN = Loops(m=(0,), n=(1,), k=(2,), batch=(), lhs_inner=2, rhs_inner=2)
_PLAIN_SIZES = (512, 512, 512)


def enabled_rewrites(context: SelectionContext) -> dict[str, object]:
    """The value of each key."""
    return {rule.key: context.rule_keys[rule.key] for rule in runner.enabled_rules(KIND, context)}


def choose_rewrite(
    op: Op, problem: Problem | None, heuristic: Heuristic, expected: Op | None = None
) -> tuple[Rewrite, Reasons]:
    """`problem` is the op, if that is a matmul or a convolution."""
    alone = _as_dispatch(op, problem)
    if heuristic.policy.config_override and heuristic.decide(alone).is_overridden:
        return Rewrite(), ()  # --config is for the op as it stands

    @cache
    def outcome(bounds: Sizes) -> Outcome:
        return _outcome(heuristic, alone.with_bounds(bounds))

    def types_have_mma() -> bool:
        if problem is None:
            return False
        matmul = problem._replace(operation="gemm", bounds=_PLAIN_SIZES, loops=_PLAIN, conv=None)
        return _outcome(heuristic, Dispatch(matmul, Graph((), None))).has_mma

    case = ProgramOp(heuristic.context, Trace(), op, expected, outcome, types_have_mma)
    rewrite = runner.apply_rules(runner.enabled_rules(KIND, case.context), case, Rewrite())
    assert isinstance(rewrite, Rewrite)
    lines = (text.partition(": ") for event in case.trace.events for _, text in event.lines())
    return rewrite, tuple((rule, why) for rule, _, why in lines)


def searched_split(op: Op, parts: int) -> tuple[Rewrite, Reasons]:
    from iree_heur.heuristics.rules.idle_chip import split_into

    if parts == 1 or (split := split_into(op, parts)) is None:
        return Rewrite(), ()
    return Rewrite(split=split), (("--search", f"its sums are split into {parts} parts"),)


def _as_dispatch(op: Op, problem: Problem | None) -> Dispatch:
    """As selection would see the op, if it had a dispatch to itself."""
    name = ONLINE_ATTENTION if op.name in ATTENTIONS else op.name
    result = Operand(op.results[0], map=None, is_init=False, source=name, producer=0)
    operands = tuple(operand._replace(producer=None) for operand in op.operands)
    root = op._replace(name=name, operands=operands, captures=(), uses=(Use(0, 1, 0),))
    store = Op(min(STORES), operands=(result,), results=())
    return Dispatch(problem, Graph((root,), root=0, carriers=(store,)))


def _outcome(heuristic: Heuristic, dispatch: Dispatch) -> Outcome:
    try:
        decision = heuristic.own_choice(dispatch)
    except PolicyError:  # selection reports it, if the dispatch that IREE forms has it too
        return Outcome()
    if decision.strategy is None:
        return Outcome()
    footprint = decision.footprint()
    workgroups = footprint.workgroups if footprint else 0
    return Outcome(decision.strategy.kind, decision.strategy.uses_matrix_units, workgroups)
