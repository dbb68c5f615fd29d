"""Reads timing tables, our own and amdsharktuner's, and adds to our own."""

import os
import re
from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path

from iree_heur.drivers.kernels.items import Item
from iree_heur.lab.inputs import notation, sheets
from iree_heur.lab.inputs.sheets import Row
from iree_heur.lab.timing import tuner_files
from iree_heur.lab.timing.records import Record, Written, identity, key_of, time_in
from iree_heur.model.lowering import Lowering
from iree_heur.support import files
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import devices, native
from iree_heur.toolchain.trials import ON_DEVICE, Measurement

FORMAT_VERSION = 1
COLUMNS = (
    *("format", "chip", "compiler", "device", "name", "shape", "status", "time_us", "spread"),
    *("config", "lowering_config", "translation_info", "other_attributes", "program", "detail"),
)
_KEY = ("lowering_config", "translation_info", "other_attributes")
_OPTIONAL = ("other_attributes", "program")  # a table gains them with the first row that needs them
COLD = " cold"  # follows the device's URI
_OURS = {"format", "chip", "shape", "status", "time_us", "lowering_config", "translation_info"}
_PASSING_CAUSES = re.compile(
    rf"{ON_DEVICE}|SIG(KILL|TERM|HUP|INT|BUS|XFSZ|XCPU)|no space|quota|too large|no such file"
    r"|out of memory|cannot allocate|MemoryError|bad_alloc|RESOURCE_EXHAUSTED|UNAVAILABLE"
    r"|too many open|input/output error|permission denied",
    re.IGNORECASE,
)


def paths_in(inputs: Sequence[str]) -> list[str]:
    """A folder stands for the CSV files under it."""
    paths = []
    for given in inputs:
        if not os.path.isdir(given):
            paths.append(given)
            continue
        inside = sorted(each for each in Path(given).rglob("*") if each.suffix.lower() == ".csv")
        tables = [str(each) for each in inside if each.name != tuner_files.BASELINES]
        if not tables:
            raise HeurError(f"{given} holds no .csv file")
        paths += tables
    return paths


def read(path: str, chips: Mapping[str, str] = {}, dtype: str = "f16") -> list[Record]:
    """`chips`, each with its architecture, and `dtype` serve for amdsharktuner's files."""
    rows = sheets.read(files.read_text(path), [_OURS, tuner_files.HEADER])
    if rows is None:
        raise HeurError(f"{path} is not a timing table of iree-heur or amdsharktuner")
    chip = tuner_files.chip_of(path, chips)

    def convert(row: Row) -> list[Record]:
        if row.cells.keys() >= _OURS or "knob_m" not in row.cells:
            return [_ours(row)]
        return tuner_files.record(row, path, chip, dtype)

    records = sheets.converted(path, ((row.line, row) for row in rows), convert)
    return tuner_files.with_baseline(path, records)


def _ours(row: Row) -> Record:
    if row.count("format") != FORMAT_VERSION:
        raise HeurError(
            f"format {row.text('format')} is not one that this release reads ({FORMAT_VERSION})"
        )
    key = row.text(_KEY[0]), row.text(_KEY[1]), row.text(_KEY[2])
    time, status, program = time_in(row, "time_us"), row.text("status").lower(), row.text("program")
    if not (row.text("chip") and status and key[1]) or (status == "ok" and time is None):
        raise HeurError(
            "chip, status, both attributes and, if the status is ok, time_us must be set"
        )
    if any(map(_is_cut, filter(None, key[:2]))) or program.count("{") > program.count("}"):
        raise HeurError("a cell is cut off: delete this row, and `tune` will time it again")
    return Record(
        chip=row.text("chip").lower(),
        shape=Written(row.text("shape"), program) if program else notation.parse(row.text("shape")),
        key=key,
        time_us=time if time and status == "ok" else inf,
        name=row.text("name"),
        device=row.text("device"),
        compiler=row.text("compiler"),
        may_pass=status == "timeout"
        or (status not in ("ok", "wrong") and bool(_PASSING_CAUSES.search(row.text("detail")))),
    )


def _is_cut(attribute: str) -> bool:
    return attribute[-1] != ">" or attribute.count("<") > attribute.count(">")


def open_for(path: str, device: str) -> list[Record]:
    """The rows of a table that this device's times can join. A bad one fails before any work."""
    files.check_writable(path)
    if path == "-" or files.is_stream(path):
        raise HeurError(f"a timing table must be a file, and {path} is none")
    records = read(path) if _has_rows(path) else []
    for other in {each.device for each in records}:
        if devices.is_cpu(other) != devices.is_cpu(device):
            raise HeurError(f"{path} would mix the times of a CPU and a GPU: name another table")
        if other.endswith(COLD) != device.endswith(COLD):
            raise HeurError(f"{path} would mix cache-warm and cold times: name another table")
    _add(path, [])
    return records


def append(
    path: str, item: Item, device: str, timings: Sequence[tuple[Lowering, Measurement]]
) -> None:
    common = {
        "format": FORMAT_VERSION,
        "chip": item.machine.name,
        "compiler": native.compiler_version(),
        "device": device,
        "name": item.name,
        **dict(zip(("shape", "program"), identity(item.shape), strict=True)),
    }
    rows = [
        common
        | timing._asdict()
        | {"config": config.describe()}
        | dict(zip(_KEY, key_of(config), strict=True))
        for config, timing in timings
    ]
    _add(path, rows)


def _has_rows(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _add(path: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Whole rows or none, in the columns and the delimiter that the file has."""
    text = files.read_text(path) if _has_rows(path) else ",".join(COLUMNS)
    header = sheets.find_header(text, [_OURS])
    if header is None:
        raise HeurError(f"{path} is not a timing table of iree-heur, so rows cannot be added to it")
    text = text.removesuffix("\n")
    if _ends_inside_quotes(text):  # it was cut; the open cell would swallow the new rows
        text += '"'
    added = [n for n in _OPTIONAL if n not in header.names and any(row[n] for row in rows)]
    lines = text.split("\n")
    lines[header.start] = header.delimiter.join([lines[header.start], *added])
    text = "\n".join(lines)
    cells = [[row.get(name) for name in (*header.names, *added)] for row in rows]
    files.write(path, f"{text}\n{sheets.as_csv(cells, header.delimiter)}")


def _ends_inside_quotes(text: str) -> bool:
    if text.count('"') % 2 == 0:
        return False
    rows = sheets.read(f"{text}\n{FORMAT_VERSION}", [_OURS])
    cells = [row.cells for row in rows or ()]
    return bool(cells) and sum(map(bool, cells[-1].values())) > 1
