"""A command's result, and its forms: text, Markdown, JSON, CSV and HTML."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from iree_heur.lab.inputs.sheets import as_csv


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]

    def pruned(self) -> "Table":
        """Cells as text, without the columns that are empty."""
        cells = [[_cell(value) for value in row] for row in self.rows]
        kept = [at for at in range(len(self.headers)) if any(row[at] for row in cells)]
        return Table([self.headers[at] for at in kept], [[row[at] for at in kept] for row in cells])

    def text(self) -> str:
        return _tabulate(self.pruned(), "simple")

    def markdown(self) -> str:
        headers, rows = self.pruned()
        return _tabulate(Table(headers, [[_inert(str(c)) for c in row] for row in rows]), "github")


class Report(NamedTuple):
    title: str
    rows: list[dict[str, Any]]  # everything, in input order
    parts: Sequence[Table | str]  # what people read
    plot: Any = None  # makes the picture, for HTML only
    status: int = 0

    def text(self) -> str:
        return _joined([part if isinstance(part, str) else part.text() for part in self.parts])

    def markdown(self) -> str:
        def form(part: Table | str) -> str:
            if isinstance(part, Table):
                return part.markdown()
            fence = "`" * max(3, *(len(run) + 1 for run in ["", *re.findall("`+", part)]))
            return f"{fence}\n{part}\n{fence}" if "\n" in part else _inert(part)

        return _joined([f"### {_inert(self.title)}", *map(form, self.parts)])

    def json(self) -> str:
        rows = (json.dumps(row, ensure_ascii=False) for row in self.rows)
        return "[\n" + ",\n".join(rows) + "\n]\n"

    def csv(self) -> str:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        return as_csv([columns, *([row.get(name) for name in columns] for row in self.rows)])

    def html(self) -> str:
        from iree_heur.lab.report import templates

        parts = [part if isinstance(part, str) else part.pruned() for part in self.parts]
        plot = self.plot() if self.plot else None
        return templates.render("report.html", title=self.title, parts=parts, plot=plot)


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _inert(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def _tabulate(table: Table, form: str) -> str:
    from tabulate import tabulate

    return tabulate(table.rows, table.headers, form, disable_numparse=True) if table.rows else ""


def _joined(parts: list[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
