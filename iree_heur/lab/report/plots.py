"""The pictures in HTML reports, as SVG."""

import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from iree_heur.drivers.kernels.items import Item
from iree_heur.heuristics.rules import SizeClass
from iree_heur.heuristics.tile_and_fuse.sizing import peak_tflops
from iree_heur.lab.report.columns import Columns
from iree_heur.model.problem import Problem, bit_width
from iree_heur.policy.policy import Policy

_COLOURS = dict(zip(get_args(SizeClass), ("#0072b2", "#009e73", "#e69f00", "#cc79a7"), strict=True))


class Plot(NamedTuple):
    svg: str
    caption: str


def _axes(x: str, y: str) -> Any:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(9, 4.8), layout="constrained").subplots()
    axes.set(xscale="log", yscale="log", xlabel=x, ylabel=y)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Any) -> str:
    from matplotlib import rc_context

    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", fontsize="small")
    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "iree-heur"}):
        axes.figure.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return re.sub(r"^.*?(?=<svg)", "", buffer.getvalue(), flags=re.DOTALL)


def roofline(items: Sequence[Item], policy: Policy, rows: list[Columns]) -> Plot:
    """Each problem under its chip's roof. Without a chip's figures, the roof is a guess."""
    axes = _axes("arithmetic intensity (operations a byte)", "share of the peak rate within reach")
    groups: dict[str, list[tuple[float, float]]] = {}
    ridges: dict[str, float] = {}
    for item, row in zip(items, rows, strict=True):
        if row["intensity"] and row["intensity"] > 0 and isinstance(item.problem, Problem):
            element = item.problem.types.lhs
            label, ridge = _ridge(item, policy, element)
            ridges[label], x = ridge, row["intensity"] * 8 / bit_width(element)
            marks = [row["class"], *(key for key in ("moved", "finding") if row.get(key))]
            for mark in marks:
                groups.setdefault(mark, []).append((x, min(x / ridge, 1)))
    spread = [x for points in groups.values() for x, _ in points]
    for label, ridge in ridges.items():
        xs = (min(*spread, ridge) / 2, ridge, max(*spread, ridge) * 2)
        axes.plot(xs, [min(x / ridge, 1) for x in xs], linewidth=0.8, color="#888")
        axes.annotate(label, (xs[0], xs[0] / ridge), fontsize="x-small", parse_math=False)
    styles: dict[str, dict[str, Any]] = {
        name: {"color": colour, "s": 30} for name, colour in _COLOURS.items()
    }
    styles["moved"] = {"facecolors": "none", "edgecolors": "#222", "s": 110}
    styles["finding"] = {"marker": "x", "color": "#d00", "s": 110}
    for mark in (mark for mark in styles if mark in groups):
        label = f"{mark} ({len(groups[mark])})"
        axes.scatter(
            *zip(*groups[mark], strict=True), label=label, gid=mark, zorder=3, **styles[mark]
        )
    axes.set_ylim(top=2)
    return Plot(
        _svg(axes), "Each problem on the roofline of its target and type. Nothing here is timed."
    )


def _ridge(item: Item, policy: Policy, element: str) -> tuple[str, float]:
    chip = policy.refit(item.machine.target).chip
    if chip and chip.bandwidth_tbps and (peak := peak_tflops(chip, element)):
        return f"{item.machine.name} {element}", peak / chip.bandwidth_tbps
    # The ridge at which the cutoffs with and without a chip agree on what is large.
    cutoffs = policy.rules(item.machine.target).cutoffs
    return "no chip figures", (cutoffs["no_chip"].large or 1) / (cutoffs["roofline"].large or 1)


def speedups(rows: list[Columns]) -> Plot:
    axes = _axes("stock's time (microseconds)", "speed over stock")
    for key, label, style in (
        ("best_us", "best known", {"marker": "_", "color": "#888", "s": 120}),
        ("time_us", "policy", {"color": "#0072b2", "s": 30}),
    ):
        timed = [row for row in rows if row["stock_us"] and row[key]]
        xs, ys = [row["stock_us"] for row in timed], [row["stock_us"] / row[key] for row in timed]
        axes.scatter(xs, ys, label=f"{label} ({len(timed)})", gid=key, **style)
    axes.plot(axes.get_xlim() if axes.has_data() else (1, 10), (1, 1), color="#222", linewidth=0.8)
    return Plot(_svg(axes), "Each timed problem: above the line, faster than stock.")
