"""A dispatch's part in its model, as rows and tables show it."""

from collections import defaultdict
from collections.abc import Sequence

from iree_heur.drivers.kernels.items import Item, Weight
from iree_heur.lab.report.columns import Columns

_SHARES = {"operations": "operations_share", "bytes": "bytes_share"}


def columns(item: Item) -> Columns:
    return item.weight._asdict() if item.weight else dict.fromkeys(Weight._fields)


def heaviest_first(rows: Sequence[Columns]) -> list[int]:
    """The rows' positions. A program's dispatches stay together, and the rest keep their order."""
    starts: dict[str, int] = {}

    def rank(at: int) -> tuple[float, ...]:
        row = rows[at]
        if row["program"] is None:
            return (at,)
        shares = (1 if row[key] is None else -row[key] for key in _SHARES.values())
        return starts.setdefault(row["program"], at), *shares, -row["launches"]

    return sorted(range(len(rows)), key=rank)


def cells(rows: Sequence[Columns]) -> list[Columns]:
    """By row and header. They are empty for a program of one launch, which is all of itself."""
    models = _models(rows)
    return [
        {
            "program": row["program"] if len(models) > 1 else None,
            "launches": row["launches"],
            **{header: share(row[key]) for header, key in _SHARES.items()},
        }
        if row["program"] in models
        else dict.fromkeys(("program", "launches", *_SHARES))
        for row in rows
    ]


def caveat(rows: Sequence[Columns]) -> str:
    if any("?" in each.values() for each in cells(rows)):
        return "A `?` stands for a dynamic size; the shares are of the other dispatches."
    return ""


def share(part: float | None) -> str:
    return "?" if part is None else f"{part:.1%}"


def _models(rows: Sequence[Columns]) -> set[str]:
    launches: dict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        if row["program"] is not None:
            launches[row["program"]][row["name"]] = row["launches"]
    return {program for program, counts in launches.items() if sum(counts.values()) > 1}
