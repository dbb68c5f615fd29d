"""Scatter plots as SVG, in which each point knows its row."""

import io
import re
from collections.abc import Callable, Sequence
from html import escape
from itertools import cycle
from typing import Any, Literal, NamedTuple

from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import cell

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#6b4c9a", "#8c6d31")
_MARKERS = "os^Dv"
_ACROSS = 4
_LINK = re.compile(r'<a xlink:href="#(\d+)"[^>]*>(.*?)</a>', re.DOTALL)


class Plot(NamedTuple):
    svg: str
    caption: str


class Axis(NamedTuple):
    label: str
    value: Callable[[Columns], float | None]
    is_log: bool = False

    def of(self, row: Columns) -> float | None:
        value = self.value(row)
        return None if value is None or (self.is_log and value <= 0) else value


class Panel(NamedTuple):
    title: str
    x: Axis
    y: Axis
    guide: Literal["diagonal", "one"] | None = None  # a line at y = x, or at y = 1


class Series(NamedTuple):
    name: str
    tone: Literal["plain", "quiet", "alarm"] = "plain"


class _Point(NamedTuple):
    row: int
    x: float
    y: float


def draw(
    rows: Sequence[Columns], series: Sequence[Series], panels: Sequence[Panel], caption: str
) -> Plot | None:
    """`series` is by row. A panel for which no row has both figures is left out."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    filled = [(panel, points) for panel in panels if (points := _points(panel, rows))]
    if not filled:
        return None
    figure = Figure(figsize=(max(3.7 * len(filled), 7), 4), layout="constrained")
    drawn = {point.row for _, points in filled for point in points}
    styles = _styles([series[at] for at in sorted(drawn)])
    named: list[tuple[int, str]] = []
    for (panel, points), axes in zip(
        filled, figure.subplots(1, len(filled), squeeze=False)[0], strict=True
    ):
        for each, style in styles.items():
            if own := [point for point in points if series[point.row] == each]:
                _, xs, ys = zip(*own, strict=True)
                urls = [f"#{len(named) + at}" for at in range(len(own))]
                axes.scatter(xs, ys, s=36, alpha=0.8, urls=urls, **style)
                named += [(point.row, _name(rows[point.row], panel, point)) for point in own]
        _frame(axes, panel)
    legend = figure.legend(
        [Line2D([], [], linestyle="", **style) for style in styles.values()],
        [f"{cell(each.name)} ({sum(series[at] == each for at in drawn)})" for each in styles],
        loc="outside upper center",
        ncols=_ACROSS,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return Plot(_svg(figure, named), caption)


def _points(panel: Panel, rows: Sequence[Columns]) -> list[_Point]:
    pairs = ((at, panel.x.of(row), panel.y.of(row)) for at, row in enumerate(rows))
    return [_Point(at, x, y) for at, x, y in pairs if x is not None and y is not None]


def _styles(series: Sequence[Series]) -> dict[Series, dict[str, Any]]:
    plain = zip(cycle(_COLOURS), cycle(_MARKERS))
    styles: dict[Series, dict[str, Any]] = {}
    for each in dict.fromkeys(series):
        if each.tone == "quiet":
            styles[each] = {"color": "#aaaaaa", "marker": "o", "zorder": 2}
        elif each.tone == "alarm":
            styles[each] = {"color": "#d00000", "marker": "X", "zorder": 4}
        else:
            colour, marker = next(plain)
            styles[each] = {"color": colour, "marker": marker, "zorder": 3}
    return styles


def _frame(axes: Any, panel: Panel) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    axes.set_title(panel.title, fontsize="medium")
    axes.set_xlabel(cell(panel.x.label), parse_math=False)
    axes.set_ylabel(cell(panel.y.label), parse_math=False)
    axes.set(xscale="log" if panel.x.is_log else "linear")
    axes.set(yscale="log" if panel.y.is_log else "linear")
    axes.grid(alpha=0.25)
    line = {"color": "#555555", "linewidth": 0.8, "zorder": 1}
    if panel.guide == "diagonal":
        ends = (*axes.get_xlim(), *axes.get_ylim())
        span = min(ends), max(ends)
        axes.set(xlim=span, ylim=span)
        axes.plot(span, span, **line)
    elif panel.guide == "one":
        axes.axhline(1, **line)
    for side, axis in ((axes.xaxis, panel.x), (axes.yaxis, panel.y)):
        if axis.is_log:
            low, high = side.get_view_interval()
            side.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
            side.set_major_formatter(FuncFormatter(lambda value, _: _figure(value)))
            side.set_minor_formatter(NullFormatter())


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e7 else f"{value:.4g}"


def _name(row: Columns, panel: Panel, point: _Point) -> str:
    problem = ": ".join(cell(row[key]) for key in ("name", "problem") if row.get(key))
    lines = [
        problem,
        ", ".join(cell(row[key]) for key in ("target", "policy") if row.get(key)),
        cell(row.get("config")),
        f"{panel.title}: {panel.x.label} {_figure(point.x)}, {panel.y.label} {_figure(point.y)}",
    ]
    return "\n".join(filter(None, lines))


def _svg(figure: Any, named: Sequence[tuple[int, str]]) -> str:
    from matplotlib import rc_context

    def point(link: re.Match[str]) -> str:
        row, name = named[int(link[1])]
        return f'<g class="point" data-row="{row}"><title>{escape(name)}</title>{link[2]}</g>'

    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "iree-heur"}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=metadata)
    text = buffer.getvalue()
    return _LINK.sub(point, text[text.index("<svg") :])
