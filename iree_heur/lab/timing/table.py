"""Timing tables: our own CSV, and amdsharktuner's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, isfinite, prod
from typing import NamedTuple

from iree_heur.drivers.kernels.items import Item
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.lab.inputs import notation, shape_lists, sheets
from iree_heur.lab.inputs.shapes import Shape
from iree_heur.lab.inputs.sheets import Row
from iree_heur.model.lowering import Lowering
from iree_heur.support import files
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import native
from iree_heur.toolchain.trials import Measurement

FORMAT_VERSION = 1
COLUMNS = (
    *("format", "chip", "compiler", "device", "name", "shape", "status", "time_us", "spread"),
    *("config", "lowering_config", "translation_info", "detail"),
)
_OURS = {"format", "chip", "shape", "status", "time_us", "lowering_config", "translation_info"}
_KNOBS = (
    "tile_m",
    "tile_n",
    "tile_k",
    "subgroup_m_cnt",
    "subgroup_n_cnt",
    "intrinsic_mn",
    "intrinsic_k",
)
_TUNERS = {"benchmark_time_us", *(f"knob_{name}" for name in _KNOBS)}
Key = tuple[str, str] | tuple[int, ...]  # a config's attributes, or amdsharktuner's knobs


class Record(NamedTuple):
    chip: str
    shape: Shape
    key: Key | None  # None for a row that holds no config's time
    time_us: float  # infinite if it failed
    name: str = ""
    device: str = ""
    compiler: str = ""
    stock_us: float | None = None


@dataclass
class ConfigTimes:
    """All that is known of one problem on one chip."""

    name: str
    by_key: dict[Key, float] = field(default_factory=dict)
    stock_us: float | None = None  # as amdsharktuner measured it

    def of(self, config: Lowering, plan: object) -> float | None:
        by_knobs = self.by_key.get(_knobs(plan)) if isinstance(plan, Plan) else None
        return self.by_key.get(key_of(config), by_knobs)

    @property
    def known(self) -> list[float]:
        return [each for each in (*self.by_key.values(), self.stock_us or inf) if isfinite(each)]


def key_of(config: Lowering) -> Key:
    return config.lowering_config(), config.translation_info()


def _knobs(plan: Plan) -> Key:
    schedule, intrinsic = plan.schedule, plan.schedule.intrinsic
    across = prod(schedule.m_subgroups), prod(schedule.n_subgroups)
    return (*schedule.tile, *across, intrinsic.m, intrinsic.k)


def read(path: str, chip: str | None = None, dtype: str = "f16") -> list[Record]:
    """`chip` and `dtype` serve for amdsharktuner's files, which state neither."""
    rows = sheets.read(files.read_text(path), [_OURS, _TUNERS])
    if rows is None:
        raise HeurError(f"{path} is not a timing table of iree-heur or amdsharktuner")

    def convert(row: Row) -> list[Record]:
        return (
            [_ours(row)]
            if row.cells.keys() >= _OURS or "knob_m" not in row.cells
            else _tuners(row, chip, dtype)
        )

    return sheets.converted(path, ((row.line, row) for row in rows), convert)


def _time(row: Row, column: str) -> float | None:
    time = row.number(column)
    if time is not None and not time > 0:
        raise HeurError(f"{column} is {row.text(column)}, not a positive time")
    return time


def _ours(row: Row) -> Record:
    if row.count("format") != FORMAT_VERSION:
        raise HeurError(
            f"format {row.text('format')} is not one that this release reads ({FORMAT_VERSION})"
        )
    key, time = (row.text("lowering_config"), row.text("translation_info")), _time(row, "time_us")
    is_ok = row.text("status").lower() == "ok"
    if not (row.text("chip") and row.text("status") and all(key)) or (is_ok and time is None):
        raise HeurError(
            "chip, status, both attributes and, if the status is ok, time_us must be set"
        )
    return Record(
        row.text("chip").lower(), notation.parse(row.text("shape")), key,
        time if time and is_ok else inf, row.text("name"), row.text("device"), row.text("compiler"),
    )  # fmt: skip


def _tuners(row: Row, chip: str | None, dtype: str) -> list[Record]:
    if not row.text("knob_m"):  # the baseline's own row
        return []
    if chip is None:
        raise HeurError("amdsharktuner's files name no chip: give --target")
    time = _time(row, "benchmark_time_us")
    key = tuple(row.count(f"knob_{name}") for name in _KNOBS) if time else None
    stock_us = _time(row, "baseline_benchmark_time_us")
    return [Record(chip, shape_lists.matmul_of(row, dtype), key, time or inf, stock_us=stock_us)]


def by_problem(records: Sequence[Record]) -> dict[tuple[str, Shape], ConfigTimes]:
    """Of two rows for one config, the later counts."""
    found: dict[tuple[str, Shape], ConfigTimes] = {}
    for record in records:
        times = found.setdefault((record.chip, record.shape), ConfigTimes(record.name))
        times.stock_us = record.stock_us or times.stock_us
        if record.key:
            times.by_key[record.key] = record.time_us
    return found


def append(
    path: str, item: Item, device: str, timings: Sequence[tuple[Lowering, Measurement]]
) -> None:
    """Adds whole rows or none, in the columns and the delimiter that the file has."""
    is_new = not (os.path.isfile(path) and os.path.getsize(path))
    text = ",".join(COLUMNS) + "\n" if is_new else files.read_text(path)
    header = sheets.find_header(text, [_OURS])
    if header is None:
        raise HeurError(f"{path} is not a timing table of iree-heur, so rows cannot be added to it")
    rows = []
    for config, timing in timings:
        cells = (
            FORMAT_VERSION,
            item.machine.name,
            native.compiler_version(),
            device,
            item.name,
            str(item.shape),
        )
        values = (*cells, *timing[:3], config.describe(), *key_of(config), timing.detail)
        rows.append(list(map(dict(zip(COLUMNS, values, strict=True)).get, header.names)))
    files.write(path, text.removesuffix("\n") + "\n" + sheets.as_csv(rows, header.delimiter))
