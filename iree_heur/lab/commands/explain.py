"""`explain`: every step of a decision in words."""

from collections.abc import Iterator, Sequence
from functools import partial
from textwrap import fill
from typing import Any

from iree_heur.drivers.kernels.items import Item, heuristics
from iree_heur.heuristics.mma.case import Case, Step
from iree_heur.heuristics.rules import Seeds
from iree_heur.heuristics.select import Decision, Heuristic
from iree_heur.heuristics.tile_and_fuse import cost, registers
from iree_heur.heuristics.tile_and_fuse.plan import Plan, plan_shared_bytes
from iree_heur.lab.report import columns
from iree_heur.lab.report.forms import Report, Table
from iree_heur.lab.report.plots import roofline
from iree_heur.model.problem import Problem
from iree_heur.policy.loading import Policy

Line = tuple[str, str]
_WIDTH = 100
_ADJUSTMENTS = {
    "fill_chip": "to give every compute unit a workgroup",
    "boost": "since the output fills the chip anyway",
    "min_utilization": "to keep the last wave busy",
}
_CUTOFF_TABLES = {
    "roofline": "from the chip's {ridge:.0f} operations a byte",
    "no_chip": "fixed, since no chip's figures are known",
    "scaled": "fixed for scaled matmuls",
}


def report(items: Sequence[Item], policy: Policy, in_full: bool) -> Report:
    bound = heuristics(items, policy)
    decisions = [item.decide(bound[item.machine]) for item in items]
    rows = [
        columns.identity(item) | {"policy": policy.name} | columns.outcome(decision)
        for item, decision in zip(items, decisions, strict=True)
    ]
    parts: list[Table | str] = [_table(rows)]
    if in_full or len({(item.name, item.describe()) for item in items}) == 1:
        pairs = zip(items, decisions, strict=True)
        parts = [_story(item, bound[item.machine], decision) for item, decision in pairs]
    return Report(
        f"explain under {policy.name}", rows, parts, partial(roofline, items, policy, rows)
    )


def _table(rows: list[columns.Columns]) -> Table:
    headers = ["name", "problem", "target", "class", "workgroups", "registers", "config", "mends"]
    cells = [
        [
            *(row[key] for key in headers[:5]),
            columns.registers_cell(row),
            row["config"] or f"declined: {row['reason']}",
            row["mends"],
        ]
        for row in rows
    ]
    return Table(headers, cells)


def heading(item: Item, policy: Policy) -> str:
    name = f"{item.name}: " * bool(item.name)
    return f"{name}{item.describe()} on {item.machine.name}, policy {policy.name}"


def paragraphs(title: str, lines: Sequence[Line]) -> str:
    indent = " " * 13
    wrap = partial(
        fill, width=_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(
        [title, *(wrap(text, initial_indent=f"  {label:<11}") for label, text in lines)]
    )


def _story(item: Item, heuristic: Heuristic, decision: Decision) -> str:
    lines: list[Line] = []
    if isinstance(item.problem, Problem):
        for step in decision.trace:
            lines += _say(step, item.problem, heuristic, decision)
    if decision.case and decision.plan:
        lines += _consequences(decision.case, decision.plan)
    if config := decision.config:
        lines += [("config", config.describe()), ("", config.lowering_config())]
    elif not any(label == "declined" for label, _ in lines):
        lines.append(("declined", decision.reason))
    if config is None:
        lines.append(("", "IREE's other strategies decide this one."))
    return paragraphs(heading(item, heuristic.policy), lines)


def _say(step: Step, problem: Problem, heuristic: Heuristic, decision: Decision) -> Iterator[Line]:
    name, it = step
    if name == "shape":
        roles = {"batch": it["batch"], "M": it["m"], "N": it["n"], "K": it["k"]}
        sizes = ", ".join(f"{role} {'x'.join(map(str, s))}" for role, s in roles.items() if s)
        rounded = ", rounded up" * bool(decision.case and decision.case.is_padded)
        yield it["lowering"].replace("_conv", ""), sizes + rounded
    elif name == "cutoffs":
        small, large, very_large = it["cutoffs"]
        limits = f"small to {small:.4g}, large from {large:.5g}, very large from {very_large:.5g}"
        source = _CUTOFF_TABLES[it["table"]].format(ridge=it["ridge"])
        yield "intensity", f"{it['intensity']}; cutoffs {source}: {limits}"
    elif name == "size_class":
        yield "class", it["size_class"]
    elif name == "seeds":
        yield from _seeds(it["seeds"], problem, heuristic, decision)
    elif name == "intrinsic":
        yield "intrinsic", _intrinsics(it) + _withheld(heuristic)
    elif name == "adjust":
        counts = "{} workgroups become {}".format(*it["workgroups"])
        change = f"mn_tiles {it['before']} -> {it['after']}"
        yield "adjust", f"{it['rule']}: {change}, {_ADJUSTMENTS[it['rule']]} ({counts})"
    elif name == "distribute":
        yield "tile", it["schedule"].describe()
    elif name == "fit" and it["shrunk_because"]:
        reasons = ", or ".join(dict.fromkeys(it["shrunk_because"]))
        yield "shrink", f"to {it['schedule'].describe()}, since any larger, {reasons}"
    elif name == "dma":
        yield "DMA", "yes" if it["used"] else f"no: {it['reason']}"
    elif name == "mend":
        yield "mend", f"{it['rule']}: {it['reason']}"
    elif name == "declined":
        yield "declined", it["reason"]


def _seeds(
    seeds: Seeds, problem: Problem, heuristic: Heuristic, decision: Decision
) -> Iterator[Line]:
    policy, size = heuristic.policy, str(decision.facts("size_class")["size_class"])
    listed = heuristic.setting.rules.seeds[problem.operation][size]  # type: ignore[index]
    by_origin: dict[str | None, list[str]] = {}
    for key, value in seeds._asdict().items():
        origin = policy.origin(heuristic.setting.target, "seeds", problem.operation, size, key)
        if value != getattr(listed, key):
            origin = f"the seeds step of {policy.name}"
        if origin:
            by_origin.setdefault(origin, []).append(f"{key} = {value}")
    for origin, values in by_origin.items():
        yield "seeds", f"{', '.join(values)} from {origin}"


def _intrinsics(it: dict[str, Any]) -> str:
    chosen, rejected = it["chosen"], it["rejected"]
    refusals = [f"not {name}: {why}" for name, why in rejected.items()]
    if chosen is None:
        kind = "without" if it["aligned"] else "with"
        return f"none {kind} padding ({', '.join(rejected)}): {next(iter(rejected.values()))}"
    later = [each.name for each in it["order"] if each != chosen and each.name not in rejected]
    return "; ".join([chosen.name + f", before {', '.join(later)}" * bool(later), *refusals])


def _withheld(heuristic: Heuristic) -> str:
    target, rules, _ = heuristic.setting
    limits = {
        "sparse": "VDMFMA" * (not rules.intrinsics.sparse),
        "exclude": ", ".join(rules.intrinsics.exclude),
    }
    return "".join(
        f"; never {names}, by {heuristic.policy.origin(target, 'intrinsics', key)}"
        for key, names in limits.items()
        if names
    )


def _consequences(case: Case, plan: Plan) -> Iterator[Line]:
    yield "shared", f"{plan_shared_bytes(case, plan):,} of {case.target.shared_bytes:,} B"
    count, chip = cost.workgroups(case, plan), case.target.chip
    units = f" on {chip.compute_units} compute units" if chip else "; no chip is named to fill"
    yield "workgroups", f"{count:,}{' times the dynamic sizes' * (not case.is_static)}{units}"
    yield "padding", f"{1 - cost.useful_share(case, plan):.1%} of the multiplications"
    estimate = registers.estimate(case, plan)
    if not estimate.budget:
        yield "registers", f"no estimate is calibrated for {case.target.arch}"
        return
    parts = " + ".join(f"{count} {part}" for part, count in estimate.parts.items() if count)
    verdict = ": LIKELY TO SPILL" * estimate.spills
    yield "registers", f"about {estimate.total} of {estimate.budget}{verdict} ({parts})"
