"""`explain`: every step of a decision in words."""

from collections.abc import Sequence
from functools import partial

from iree_heur.drivers.kernels.items import Item, decisions
from iree_heur.heuristics.select import Decision
from iree_heur.lab.report import columns
from iree_heur.lab.report.forms import Part, Report, Story, Table
from iree_heur.lab.report.plots import roofline
from iree_heur.policy.policy import Policy


def report(items: Sequence[Item], policy: Policy, in_full: bool) -> Report:
    decided = decisions(items, policy)
    rows = [
        columns.identity(item) | {"policy": policy.name} | columns.outcome(decision)
        for item, decision in zip(items, decided, strict=True)
    ]
    parts: list[Part] = [_table(rows)]
    if in_full or len({(item.name, item.describe()) for item in items}) == 1:
        pairs = zip(items, decided, strict=True)
        parts = [_story(item, policy, decision) for item, decision in pairs]
    return Report(
        f"explain under {policy.name}", rows, parts, partial(roofline, items, policy, rows)
    )


def _table(rows: list[columns.Columns]) -> Table:
    headers = [
        "name",
        "problem",
        "target",
        "class",
        "workgroups",
        "registers",
        "config",
        "mends",
        "warning",
    ]
    cells = [
        [
            *(row[key] for key in headers[:5]),
            columns.registers_cell(row),
            row["config"] or f"declined: {row['reason']}",
            row["mends"],
            row["warning"],
        ]
        for row in rows
    ]
    return Table(headers, cells, beneath=("config", "mends", "warning"))


def heading(item: Item, policy: Policy) -> str:
    name = f"{item.name}: " * bool(item.name)
    return f"{name}{item.describe()} on {item.machine.name}, policy {policy.name}"


def _story(item: Item, policy: Policy, decision: Decision) -> Story:
    lines = [line for event in decision.story() for line in event.lines()]
    if config := decision.config:
        lines += [
            ("config", config.describe()),
            ("", config.lowering_config() or config.translation_info()),
        ]
    else:
        if not any(label == "declined" for label, _ in lines):
            lines.append(("declined", decision.reason))
        lines.append(("", "Stock IREE decides this one."))
    return Story(heading(item, policy), lines)
