"""`fit`: a policy file from a timing table. It holds seeds, cutoffs or weights, and no shape."""

import os
import random
from collections.abc import Sequence
from functools import partial
from textwrap import wrap

import tomli_w

from iree_heur.lab.report import plots
from iree_heur.lab.report.forms import Report, Table
from iree_heur.lab.timing import score, search
from iree_heur.lab.timing.score import TableEntry
from iree_heur.policy.policy import BUILT_IN, Policy
from iree_heur.policy.policy import Table as Tables
from iree_heur.policy.validation import FORMAT_VERSION
from iree_heur.support import files
from iree_heur.support.errors import HeurError

_HELD_OUT = 4  # one problem in this many


def report(
    timed: Sequence[TableEntry],
    base: Policy,
    model: str,
    path: str | None,
    notes: list[str],
    seed: int = 0,
) -> Report:
    machines = {each.item.machine for each in timed}
    if len(machines) > 1:
        names = ", ".join(sorted(on.name for on in machines))
        raise HeurError(f"the table holds several chips ({names}): choose one with --target")
    usable = sorted(
        (each for each in timed if each.times.known), key=lambda each: each.item.describe()
    )
    if len(usable) < _HELD_OUT:
        raise HeurError(
            f"fit needs times for {_HELD_OUT} problems, to hold one out; there are {len(usable)}"
        )
    random.Random(seed).shuffle(usable)
    held, training = usable[: len(usable) // _HELD_OUT], usable[len(usable) // _HELD_OUT :]
    target = machines.pop().target
    scope = target.name if base.knows(target.name) else target.arch
    tables = (search.seeds if model == "seeds" else search.weights)(training, base, scope)
    fitted = base.extended(path or "fitted", tables)
    rows = [
        row | {"held_out": some is held}
        for some in (training, held)
        for row in score.rows_for(some, fitted)
    ]
    lines = [
        f"Fitted for {scope} on {len(training)} problems."
        + " Nothing beats the base." * (not tables),
        f"Held out: {score.summary(rows[len(training) :])}",
        f"The base on the same: {score.summary(score.rows_for(held, base))}",
        *notes,
    ]
    text = _toml(tables, base, path, lines)
    if path:
        files.write(path, text)
    parts: list[Table | str] = [text.rstrip()]
    return Report("fit", rows, parts, partial(plots.speedups, rows[len(training) :]))


def _toml(tables: Tables, base: Policy, path: str | None, comments: list[str]) -> str:
    source = base.source
    if path and source not in BUILT_IN:
        source = os.path.relpath(source, os.path.dirname(os.path.realpath(path)))
    header = "".join(f"# {line}\n" for comment in comments for line in wrap(comment, 98))
    return header + tomli_w.dumps({"version": FORMAT_VERSION, "base": source, **tables})
