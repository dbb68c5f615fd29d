"""Runs the first command of a RUN line with iree-opt and with our driver."""

import re

from iree_heur.drivers.opt import driver
from iree_heur.lab.commands.run_lines import without_not
from iree_heur.policy.loading import load_policy
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import flags, native

# With threads, the order of remarks is not fixed.
SERIAL = "--mlir-disable-threading"


def compare(run_line):
    """What differs; how many MMA TileAndFuse configs stock adds; how many Python chose."""
    words = [word for word in without_not(run_line.commands[0])[1:] if word != "2>&1"]
    if "-o" in words:  # compare what it would write
        del words[words.index("-o") : words.index("-o") + 2]
    arguments = [SERIAL, *words]
    stock, chosen = native.run("iree-opt", arguments), []
    try:
        ours = driver.run(
            flags.parse(arguments, "iree-opt"), load_policy("upstream"), chosen.append
        )
    except HeurError as error:
        return [str(error)] * (stock.returncode >= 0), 0, 0
    pairs = {
        "status": (stock.returncode, ours.status),
        "output": (stock.stdout, ours.stdout),
        "diagnostics": (stock.stderr.decode(), ours.stderr),
    }
    by_python = sum(
        bool(getattr(c, "intrinsic", None)) for c in (each.decision.config for each in chosen)
    )
    return [name for name, (a, b) in pairs.items() if a != b], _added(arguments), by_python


def _added(arguments):
    """Counted as functions that come out of stock's selection pass with more than they went in."""
    dumps = [f"--mlir-print-ir-{when}={flags.STOCK_SELECT}" for when in ("before", "after")]
    log = native.run("iree-opt", [*arguments, *dumps, "--mlir-print-local-scope"]).stderr.decode()
    total = 0
    for when, text in re.findall(
        r"IR Dump (Before|After) (.*?)(?=// -----// IR Dump|\Z)", log, re.DOTALL
    ):
        functions = text.split("func.func ")[1:]
        count = sum("pipeline<TileAndFuse>" in each and "mma_kind" in each for each in functions)
        total += count if when == "After" else -count
    return total
