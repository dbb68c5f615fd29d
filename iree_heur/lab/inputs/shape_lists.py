"""Lists of shapes, in the forms in which people keep them."""

import re
from typing import NamedTuple

from iree_heur.lab.inputs import miopen, notation, sheets
from iree_heur.lab.inputs.shapes import Conv, Matmul, Shape, element_type
from iree_heur.lab.inputs.sheets import Row
from iree_heur.support import files
from iree_heur.support.errors import HeurError

_CONVBENCH = "bhwcpqfs"
_SHAPE_COLUMNS = ("shape", "problem", "mxnxk", "m×n×k", "command")
_HEADERS = [
    set("mnk"),
    {"knob_m", "knob_n", "knob_k"},
    set(_CONVBENCH),
    *({name} for name in _SHAPE_COLUMNS),
]
_TYPE_COLUMNS = (
    "dtype",
    "type",
    "data_type",
    "input_dtype",
    "element_type",
    "precision",
)
_YES, _NO = ("t", "true", "yes", "y", "1", "x"), ("n", "false", "no", "f", "0", "")


class Entry(NamedTuple):
    name: str
    shape: Shape


def read(path: str, dtype: str) -> list[Entry]:
    """`dtype` serves where the list names none."""
    text = files.read_text(path)
    if (rows := sheets.read(text, _HEADERS)) is not None:
        entries = sheets.converted(path, ((r.line, r) for r in rows), lambda r: _of_row(r, dtype))
        if "knob_m" in text[:4000].lower():  # a row for each candidate
            entries = list(dict.fromkeys(entries))
    else:
        entries = sheets.converted(path, _lines(text), lambda line: of_line(line, dtype))
    if not entries:
        raise HeurError(
            f"{path} holds no shapes: expected a CSV with columns M, N, K "
            "or B, H, W, C, P, Q, F, S, or lines such as 4096x1024x512 or MIOpen commands"
        )
    return entries


def _lines(text: str) -> list[tuple[int, str]]:
    """Without comments, list marks, and any title above the first shape."""
    found: list[tuple[int, str]] = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = (
            re.sub(r"^([-*•]|\d+\.)\s+|(^|\s)#.*", "", raw.strip()).replace("`", "").strip('" ,;\t')
        )
        if line and (
            found
            or re.match(r"(conv\s+)?-?\d+\s*[x×X*]\s*-?\d|einsum ", line)
            or miopen.COMMAND.search(line)
        ):
            found.append((number, line))
    return found


def of_line(line: str, dtype: str, name: str = "") -> list[Entry]:
    if command := miopen.COMMAND.search(line):
        return [Entry(name, shape) for shape in miopen.parse(command)]
    return [Entry(name, notation.parse(line, dtype))]


def _of_row(row: Row, dtype: str) -> list[Entry]:
    name, columns = row.text("name", "label", "layer", "tag"), row.cells.keys()
    if name.lower() in ("total", "grand total"):
        return []  # a spreadsheet's sums
    dtype = element_type(row.text(*_TYPE_COLUMNS) or dtype)
    if "knob_m" in columns and not row.text("knob_m", "knob_n", "knob_k"):
        return []  # amdsharktuner's row for its baseline
    if columns >= set(_CONVBENCH):
        return [Entry(name, _convbench(row, dtype))]
    if columns.isdisjoint(("m", "n", "k", "knob_m")) and not columns.isdisjoint(_SHAPE_COLUMNS):
        return of_line(row.text(*_SHAPE_COLUMNS).strip("`"), dtype, name)
    return [Entry(name, matmul_of(row, dtype))]


def matmul_of(row: Row, dtype: str) -> Matmul:
    acc, result = _output_types(row, dtype)
    return Matmul(
        row.count("m", "knob_m"), row.count("n", "knob_n"), row.count("k", "knob_k"), dtype,
        batch=row.count("batch", "b", "batch_size", "batch_count", default=1),
        transpose_a=_switch(row, "t_a", "trans_a", "transpose_a"),
        transpose_b=_switch(row, "t_b", "trans_b", "transpose_b"),
        accumulate=_switch(row, "accumulate"),
        acc=acc,
        result=result,
    ).checked()  # fmt: skip


def _switch(row: Row, *names: str) -> bool:
    cell = row.text(*names)
    if cell.lower() not in _YES + _NO:
        raise HeurError(f"{names[-1]} is '{cell}': write T or N, or true or false")
    return cell.lower() in _YES


def _output_types(row: Row, dtype: str) -> tuple[str, str]:
    """The accumulator's type and the stored one, each empty where it is the usual."""
    cells = (
        row.text("acc_dtype", "acc_type", "acc"),
        row.text("output_dtype", "out_dtype", "result_dtype"),
    )
    usual = ("i32" if dtype[0] == "i" else "f32", "f64")
    acc, result = (element_type(cell) if cell else "" for cell in cells)
    return "" if acc in usual else acc, "" if result in (acc, *usual) else result


def _convbench(row: Row, dtype: str) -> Conv:
    """Its H and W are those of the output."""
    batch, height, width, channels, rows, columns, filters, stride = map(row.count, _CONVBENCH)
    if min(height, width) < 1:
        raise HeurError("sizes start at 1, not 0")
    image = (height - 1) * stride + rows, (width - 1) * stride + columns
    is_nchw = "nchw" in " ".join(row.cells.values()).lower()
    acc, result = _output_types(row, dtype)
    return Conv(
        batch, channels, image, filters, (rows, columns), (0, 0), (stride, stride), (1, 1), dtype,
        layouts=("NCS", "NCS", "NCS") if is_nchw else ("NSC", "SCN", "NSC"),
        acc=acc,
        result=result,
    ).checked()  # fmt: skip
