"""`check`: compiles each problem, and reads what its kernel uses."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item, decisions
from iree_heur.heuristics.occupancy import occupancy
from iree_heur.heuristics.select import Decision
from iree_heur.lab.commands import explain
from iree_heur.lab.report import columns, differences, health, plots, weights
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Part, Report, Story, Table
from iree_heur.policy.policy import Policy
from iree_heur.toolchain.kernels import Kernel, tally, unread

_BENEATH = ("config", "before", "after", "differs", "in the dump", "finding")


class _Side(NamedTuple):
    """An item under one policy."""

    item: Item
    policy: Policy
    decision: Decision
    kernel: Kernel | None = None  # None if it has not moved from the baseline

    def fault(self) -> str:
        """Our compile gets round a crash in stock's selection, but `upstream` stands for stock."""
        faults, is_stock = self.decision.faults(), self.policy.is_upstream
        return "; ".join(each.text for each in faults if is_stock or each.kind == "miscompiles")

    def finding(self) -> str | None:
        if self.item.failure:
            return self.item.reason
        return (self.kernel and self.kernel.finding()) or None

    @property
    def is_uncompiled(self) -> bool:
        return bool(self.item.failure or (self.kernel and self.kernel.status == "not compiled"))

    def config_cell(self) -> str | None:
        if self.decision.config:
            return self.decision.config.describe()
        return None if self.item.failure else f"left to stock: {self.decision.reason}"


class _Checked(NamedTuple):
    now: _Side
    was: _Side | None  # under the baseline

    @property
    def has_moved(self) -> bool:
        return not (
            self.was and columns.is_same(self.was.decision.config, self.now.decision.config)
        )

    def stories(self) -> list[Story]:
        sides = filter(None, (self.was, self.now))
        return [s for each in sides for s in explain.stories(each.item, each.policy, each.decision)]


def report(
    items: Sequence[Item],
    policies: Sequence[Policy],
    baseline: Policy | None,
    builder: Builder,
    run: bool = False,
) -> Report:
    checked = _built(_decided(_data_tiled(items, builder), policies, baseline), builder, run)
    rows = [_row(each, run) for each in checked]
    count = len(policies)
    summaries = [_summary(checked[at::count], rows[at::count], baseline) for at in range(count)]
    work = f"{builder.compiled} compiled, {builder.reused} from the cache"
    if count == 1:
        summaries = [f"{summaries[0]} ({work})."]
    else:
        pairs = zip(policies, summaries, strict=True)
        summaries = [*(f"{policy.label}: {text}." for policy, text in pairs), f"{work}."]
    notes = dict.fromkeys(row["note"] for row in rows if run and row["note"])
    parts: list[Part] = [_table(checked, rows, count), weights.caveat(rows), *notes, *summaries]
    title = f"check under {'; '.join(policy.name for policy in policies)}"
    title += f", against {baseline.name}" if baseline else ""
    status = int(any(row["finding"] for row in rows))
    return Report(title, rows, parts, partial(plots.resources, rows), status)


def _data_tiled(items: Sequence[Item], builder: Builder) -> list[Item]:
    """A shape that is to be data-tiled becomes another problem, which the compiler must form."""
    shapes = [item for item in items if item.shape and item.machine.tiling]
    formed = dict(zip(shapes, builder.dispatches(shapes), strict=True))
    return [
        item._replace(dispatch=found.dispatch, reason=found.reason)
        if (found := formed.get(item)) and not isinstance(found, Kernel)
        else item
        for item in items
    ]


def _decided(
    items: Sequence[Item], policies: Sequence[Policy], baseline: Policy | None
) -> list[_Checked]:
    """By item, and by policy within one item."""

    def sides(policy: Policy) -> list[_Side]:
        pairs = zip(items, decisions(items, policy), strict=True)
        return [_Side(item, policy, decision) for item, decision in pairs]

    earlier: Sequence[_Side | None] = sides(baseline) if baseline else [None] * len(items)
    by_item = zip(*map(sides, policies), strict=True)
    return [_Checked(now, was) for was, row in zip(earlier, by_item, strict=True) for now in row]


def _built(checked: list[_Checked], builder: Builder, run: bool) -> list[_Checked]:
    def is_wanted(each: _Checked) -> bool:
        # Nothing says what moved in a program that fails before selection.
        return each.has_moved or each.now.item.failure is not None

    def built(side: _Side) -> _Side:
        return side._replace(kernel=next(kernels)._replace(fault=side.fault()))

    sides = [side for each in filter(is_wanted, checked) for side in each if side]
    kernels = iter(builder.kernels([(side.item, side.decision.config) for side in sides], run))
    return [
        _Checked(built(each.now), each.was and built(each.was)) if is_wanted(each) else each
        for each in checked
    ]


def _row(each: _Checked, run: bool) -> Columns:
    item, policy, decision, kernel = each.now
    row = columns.identity(item) | {"policy": policy.name} | columns.outcome(decision)
    row |= {"status": kernel.status if kernel else "unchanged"} | _resources(each.now)
    row["seconds"] = kernel and round(kernel.seconds, 2)
    row["finding"] = each.now.finding()
    row["note"] = next(iter(unread([kernel])), None) if kernel else None
    if run:
        row |= _numbers(row, kernel)
    if each.was:
        row |= {"moved": each.has_moved} | _against(each.now, each.was)
    return row | columns.of_dump(item) | weights.columns(item)


def _resources(side: _Side) -> Columns:
    kernel, target = side.kernel, side.item.machine.target
    found = {name: getattr(kernel, name, None) for name in health.RESOURCES}
    if kernel and kernel.vgprs is not None and kernel.threads:
        file, shared = side.policy.rules(target).register_file, kernel.lds or 0
        found["occupancy"] = occupancy(
            target, file, kernel.threads, kernel.vgprs, shared, kernel.sgprs, kernel.lanes
        )
    return found


def _numbers(row: Columns, kernel: Kernel | None) -> Columns:
    result: Columns = dict.fromkeys(("numbers", "ran", "compared"))
    verdict = kernel.verdict if kernel else None
    if verdict is None:
        return result | {"note": "Those that have not moved are not run."}
    result |= {"numbers": verdict.numbers, "ran": verdict.scope or None}
    if verdict.numbers == "right":
        result["compared"] = verdict.detail
    elif verdict.numbers is None:
        result["note"] = f"{row['name'] or row['problem']} on {row['target']}: {verdict.describe()}"
    return result


def _is_worse(kernel: Kernel, reference: Kernel) -> bool:
    if (kernel.is_wrong and not reference.is_wrong) or (kernel.fault and not reference.fault):
        return True
    return reference.status == "ok" and (
        kernel.status != "ok"
        or (kernel.spills or 0) > (reference.spills or 0)
        or (kernel.scratch or 0) > (reference.scratch or 0)
    )


def _against(now: _Side, was: _Side) -> Columns:
    before = {"policy": was.policy.name} | columns.of_config(was.decision.config)
    before |= {"status": was.kernel and was.kernel.status} | _resources(was)
    before["finding"] = was.finding()
    row = {f"baseline_{key}": value for key, value in before.items()} | {"standing_finding": None}
    if now.kernel and was.kernel and _is_worse(now.kernel, was.kernel):
        row["finding"] = f"{now.finding()} (was {was.finding() or 'clean'})"
    elif not now.is_uncompiled:
        row |= {"finding": None, "standing_finding": now.finding()}
    return row


def _summary(checked: list[_Checked], rows: list[Columns], baseline: Policy | None) -> str:
    """Of one policy."""
    kernels = [each.now.kernel for each in checked if each.now.kernel]
    found = sum(bool(row["finding"]) for row in rows)
    uncompiled = sum(each.now.is_uncompiled for each in checked)
    if baseline:
        moved = sum(each.has_moved for each in checked)
        clauses = [f"{moved} of {len(rows)} moved from {baseline.name}"]
        clauses += [f"{found - uncompiled} got worse", *health.changes(rows)]
    else:
        clauses = [f"{found} of {len(rows)} have findings"]
    if uncompiled:
        clauses.append(f"{uncompiled} not compiled, which is no pass")
    if verdicts := [each.verdict for each in kernels if each.verdict]:
        clauses.append(tally(verdicts))
    return "; ".join([*clauses, *unread(kernels)])


def _table(checked: list[_Checked], rows: list[Columns], policies: int) -> Table:
    shown = [at for at in weights.heaviest_first(rows) if checked[at].now.kernel]
    shares, programs = weights.cells(rows), health.programs_to_name(rows)
    lines = []
    for at in shown:
        (now, was), row = checked[at], rows[at]
        line = {key: row[key] for key in ("name", "problem", "target")}
        line |= {"policy": now.policy.label if policies > 1 else None, **shares[at]}
        line["program"] = line["program"] or programs[at]
        line |= _config_cells(now, was, first=checked[at - at % policies].now)
        lines.append(line | health.cells(row))
    return Table.of(
        lines,
        beneath=_BENEATH,
        stories=[checked[at].stories for at in shown],
        sources=[rows[at] for at in shown],
    )


def _config_cells(now: _Side, was: _Side | None, first: _Side) -> Columns:
    """`first` is the same item under the first of the policies."""
    if was:
        cells = {"before": was.config_cell(), "after": now.config_cell()}
    else:
        cells = {"config": now.config_cell()}
    config, compared = now.decision.config, (was or first).decision.config
    is_shown = was and columns.is_same(now.item.dumped, compared)
    return cells | {
        "differs": differences.beyond_short_form(compared, config),
        "in the dump": "" if is_shown else columns.dump_cell(now.item.dumped, config),
    }
