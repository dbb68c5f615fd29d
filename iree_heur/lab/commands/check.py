"""`check`: compiles each problem, and reads what its kernel uses."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item, decisions
from iree_heur.heuristics.occupancy import occupancy
from iree_heur.heuristics.select import Decision
from iree_heur.lab.report import columns
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Report, Table, cell
from iree_heur.lab.report.plots import roofline
from iree_heur.policy.policy import Policy
from iree_heur.toolchain.kernels import Kernel, tally, unread

_RESOURCES = ("vgprs", "agprs", "spills", "scratch", "lds", "occupancy")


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


class _Checked(NamedTuple):
    now: _Side
    was: _Side | None  # under the baseline


def report(
    items: Sequence[Item],
    policies: Sequence[Policy],
    baseline: Policy | None,
    builder: Builder,
    run: bool = False,
) -> Report:
    items = _data_tiled(items, builder)
    checked = _built(_decided(items, policies, baseline), builder, run)
    rows = [_row(each, run) for each in checked]
    shown = [pair for pair in zip(checked, rows, strict=True) if pair[0].now.kernel]
    notes = dict.fromkeys(row["note"] for row in rows if run and row["note"])
    summary = _summary(checked, rows, baseline, run)
    summary += f" ({builder.compiled} compiled, {builder.reused} from the cache)."
    parts = [_table(shown, len(policies) > 1, run), *notes, summary]
    plot = partial(roofline, [each.now.item for each in checked], policies[0], rows)
    title = f"check under {'; '.join(policy.name for policy in policies)}"
    return Report(title, rows, parts, plot, status=int(any(row["finding"] for row in rows)))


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
    def sides(policy: Policy) -> list[_Side]:
        pairs = zip(items, decisions(items, policy), strict=True)
        return [_Side(item, policy, decision) for item, decision in pairs]

    earlier: Sequence[_Side | None] = sides(baseline) if baseline else [None] * len(items)
    by_item = zip(*map(sides, policies), strict=True)
    return [_Checked(now, was) for was, row in zip(earlier, by_item, strict=True) for now in row]


def _has_moved(each: _Checked) -> bool:
    return each.was is None or each.was.decision.config != each.now.decision.config


def _built(checked: list[_Checked], builder: Builder, run: bool) -> list[_Checked]:
    def is_wanted(each: _Checked) -> bool:
        # Nothing says what moved in a program that fails before selection.
        return _has_moved(each) or each.now.item.failure is not None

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
    row["finding"] = (kernel and kernel.finding()) or None
    row["note"] = next(iter(unread([kernel])), None) if kernel else None
    if run:
        row |= _numbers(row, kernel)
    if each.was:
        row |= {"moved": _has_moved(each)} | _against(each.now, each.was)
    return row


def _resources(side: _Side) -> Columns:
    kernel, target = side.kernel, side.item.machine.target
    found = {name: kernel and getattr(kernel, name) for name in _RESOURCES[:-1]}
    if kernel is None or kernel.vgprs is None or not kernel.threads:
        return found | {"occupancy": None}
    file, shared = side.policy.rules(target).register_file, kernel.lds or 0
    waves = occupancy(
        target, file, kernel.threads, kernel.vgprs, shared, kernel.sgprs, kernel.lanes
    )
    return found | {"occupancy": waves}


def _numbers(row: Columns, kernel: Kernel | None) -> Columns:
    verdict = kernel.verdict if kernel else None
    if verdict is None:
        return {
            "numbers": None,
            "ran": None,
            "compared": None,
            "note": "Those that have not moved are not run.",
        }
    result: Columns = {"numbers": verdict.numbers, "ran": verdict.scope or None, "compared": None}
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


def _is_uncompiled(side: _Side) -> bool:
    return bool(side.item.failure or (side.kernel and side.kernel.status == "not compiled"))


def _against(now: _Side, was: _Side) -> Columns:
    kernel, reference = now.kernel, was.kernel
    before = {"policy": was.policy.name} | columns.of_config(was.decision.config)
    before |= {"status": reference and reference.status} | _resources(was)
    before["finding"] = (reference and reference.finding()) or None
    row = {f"baseline_{key}": value for key, value in before.items()}
    if kernel and reference and _is_worse(kernel, reference):
        row["finding"] = f"{kernel.finding()} (was {reference.finding() or 'clean'})"
    elif not _is_uncompiled(now):
        row["finding"] = None
    return row


def _summary(
    checked: list[_Checked], rows: list[Columns], baseline: Policy | None, run: bool
) -> str:
    kernels = [each.now.kernel for each in checked if each.now.kernel]
    found = sum(bool(row["finding"]) for row in rows)
    uncompiled = sum(_is_uncompiled(each.now) for each in checked)
    if baseline:
        moved = sum(map(_has_moved, checked))
        clauses = [f"{moved} of {len(rows)} moved from {baseline.name}"]
        clauses.append(f"{found - uncompiled} got worse")
        if unchanged := len(rows) - len(kernels):
            clauses.append(f"the {unchanged} that did not move were not compiled")
    else:
        clauses = [f"{found} of {len(rows)} have findings"]
    if uncompiled:
        clauses.append(f"{uncompiled} not compiled, which is no pass")
    if run:
        clauses.append(tally(each.verdict for each in kernels if each.verdict))
    return "; ".join([*clauses, *unread(kernels)])


def _table(shown: list[tuple[_Checked, Columns]], has_policies: bool, run: bool) -> Table:
    lines = []
    for each, row in shown:
        line = {key: row[key] for key in ("name", "problem", "target")}
        line["policy"] = row["policy"] if has_policies else None
        if each.was:
            line["before"] = row["baseline_config"] or "left to stock"
        line["after" if each.was else "config"] = row["config"] or "left to stock"
        line |= {key: _resource_cell(row, key) for key in _RESOURCES}
        if run:
            line |= {"numbers": row["numbers"] or "not run", "ran": row["ran"]}
        lines.append(line | {"finding": row["finding"] or _no_worse(each)})
    headers = list(lines[0]) if lines else []
    return Table(headers, [list(line.values()) for line in lines], ("before", "after", "finding"))


def _resource_cell(row: Columns, key: str) -> str:
    def value(side: str) -> str:
        is_unread = row[f"{side}status"] == "ok" and row[f"{side}spills"] is None
        return "?" if is_unread else cell(row[side + key])

    now = value("")
    was = value("baseline_") if "moved" in row else now
    return now if was == now else f"{was or '-'} → {now or '-'}"


def _no_worse(each: _Checked) -> str | None:
    """What a kernel had or still has, where it did not get worse."""
    if not (each.was and each.was.kernel and each.now.kernel and each.was.kernel.finding()):
        return None
    was, now = each.was.kernel.finding(), each.now.kernel.finding()
    return f"no worse: {now} (was {was})" if now else f"mended (was {was})"
