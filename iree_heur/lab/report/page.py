"""A report as one HTML file that needs no network."""

from base64 import b64encode
from hashlib import sha256
from itertools import zip_longest
from typing import NamedTuple

from iree_heur.lab.report import templates, terminal
from iree_heur.lab.report.forms import Part, Report, Story, Table, cell


class _Row(NamedTuple):
    cells: list[str]
    number: int | None  # among the report's rows, as its points have it
    stories: list[str]


class _Grid(NamedTuple):
    headers: list[str]
    numeric: list[bool]
    rows: list[_Row]


def render(report: Report) -> str:
    numbers = {id(row): at for at, row in enumerate(report.rows)}
    script = templates.render("report.js")
    return templates.render(
        "report.html",
        title=cell(report.title),
        setting=report.setting(),
        parts=[_shown(part, numbers) for part in report.parts if part],
        plot=report.plot() if report.plot else None,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _shown(part: Part, numbers: dict[int, int]) -> _Grid | str:
    if isinstance(part, Story):
        return terminal.story(*part.printable())
    if not isinstance(part, Table):
        return part
    headers, cells = part.printable()
    rows = [
        _Row(
            cells=row,
            number=numbers.get(id(source)),
            stories=[terminal.story(*each.printable()) for each in stories()] if stories else [],
        )
        for row, source, stories in zip_longest(cells, part.sources, part.stories)
    ]
    return _Grid(headers, [terminal.is_numeric(each) for each in zip(*cells, strict=True)], rows)
