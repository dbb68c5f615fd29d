"""`lit`: which of IREE's own tests a policy changes."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from tempfile import TemporaryDirectory

from iree_heur.drivers.compile.describe import describe
from iree_heur.drivers.compile.job import Extracted
from iree_heur.drivers.opt import driver
from iree_heur.ir.configurer import Selection
from iree_heur.lab.commands import run_lines
from iree_heur.lab.commands.run_lines import RunLine
from iree_heur.lab.report import columns
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Report, Table
from iree_heur.policy.policy import Policy
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import flags, native

Tool = Callable[[list[str], bytes], tuple[int, bytes, bytes]]
_VERDICTS = ("breaks", "changed, still passes", "unchanged", "stock fails", "not run")


def report(paths: Sequence[str], policy: Policy, executor: Executor) -> Report:
    found = run_lines.find(paths)
    if not found:
        raise HeurError(f"no RUN line under {', '.join(paths)} reaches IREE's GPU selection")
    on_stock = [
        None if each.unsupported else executor.submit(_passes, each, _stock) for each in found
    ]
    rows: list[Columns] = []
    verdicts = []
    for run_line, stock in zip(found, on_stock, strict=True):
        moves: list[Extracted] = []
        verdict, reason = "not run", run_line.unsupported
        if stock:
            verdict, reason = (
                _judge(run_line, policy, moves) if stock.result() else ("stock fails", None)
            )
        verdicts.append(verdict)
        test = {"test": f"{run_line.path}:{run_line.line}", "verdict": verdict, "reason": reason}
        rows += [test | _move(each) for each in moves or [Extracted("")]]
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in _VERDICTS if each in verdicts)
    changed = ["test", "verdict", "function", "target", "baseline_config", "config", "reason"]
    parts: list[Table | str] = [
        Table(
            changed,
            [[row[key] for key in changed] for row in rows if row["verdict"] in _VERDICTS[:2]],
        ),
        Table(
            ["set apart", "verdict", "reason"],
            [
                [row["test"], row["verdict"], row["reason"]]
                for row in rows
                if row["verdict"] in _VERDICTS[3:]
            ],
        ),
        f"{len(found)} RUN lines under {policy.name}: {counts}.",
    ]
    return Report(
        f"IREE's tests under {policy.name}", rows, parts, status=int("breaks" in verdicts)
    )


def _move(dispatch: Extracted) -> Columns:
    before = {f"baseline_{key}": value for key, value in columns.of_config(dispatch.stock).items()}
    where = {"function": dispatch.name or None, "target": dispatch.target and dispatch.target.name}
    return where | before | columns.of_config(dispatch.config)


def _judge(run_line: RunLine, policy: Policy, moves: list[Extracted]) -> tuple[str, str | None]:
    def observe(selection: Selection) -> None:
        if selection.heuristic and selection.differs_from_stock:
            moves.append(describe(selection, selection.heuristic.target))

    def ours(arguments: list[str], stdin: bytes) -> tuple[int, bytes, bytes]:
        line = flags.parse(arguments, "iree-opt", valued=(driver.TEST_TARGET,))
        with TemporaryDirectory(prefix="iree-heur-") as directory:
            if line.inputs in ((), ("-",)):
                Path(directory, "stdin.mlir").write_bytes(stdin)
                line = line._replace(inputs=(f"{directory}/stdin.mlir",))
            status, stdout, stderr = driver.run(line, policy, observe)
        return status, stdout, stderr.encode()

    try:
        if not _passes(run_line, ours):
            return "breaks", None if moves else "it fails with no config changed"
    except HeurError as error:
        return "breaks" if moves else "not run", str(error).partition("\n")[0]
    return _VERDICTS[1 if moves else 2], None


def _stock(arguments: list[str], stdin: bytes) -> tuple[int, bytes, bytes]:
    result = native.run("iree-opt", arguments, stdin)
    return result.returncode, result.stdout, result.stderr


def _passes(run_line: RunLine, iree_opt: Tool) -> bool:
    piped = b""
    for command in run_line.commands:
        program, *words = run_lines.without_not(command)
        arguments = [word for word in words if word != "2>&1"]
        if program == "FileCheck":
            result = native.execute([sys.executable, "-P", "-m", "filecheck", *arguments], piped)
            status, piped = result.returncode, result.stdout
        else:
            status, stdout, stderr = iree_opt(arguments, piped)
            piped = stderr * ("2>&1" in words) + stdout
        if bool(status) != (command[0] == "not"):
            return False
    return True
