"""Starts a worker, and reads what it leaves behind."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from iree_heur.compiler.job import Dispatch, Job, append, messages
from iree_heur.core.errors import HeurError
from iree_heur.core.policy import Policy
from iree_heur.toolchain import native, targets
from iree_heur.toolchain.flags import CommandLine



class Finished(NamedTuple):
    status: int | None  # None after a time-out
    log: str
    said: list[list[Dispatch]]
    output: Path

    def failure(self) -> str:
        signal = native.cause_of_death(self.status or 0)
        return "timed out" if self.status is None else f"died of {signal}" if signal else "failed"


@contextmanager
def worker(job: Job, timeout: float | None = None) -> Iterator[Finished]:
    """Its output lasts until the block ends. A fault in the input or the policy is raised."""
    with TemporaryDirectory(prefix="iree-heur-") as name:
        directory = Path(name)
        append(directory / "job", job._replace(stdin=b""))
        (directory / "messages").touch()
        command = [sys.executable, "-P", "-m", "iree_heur.compiler.worker", name]
        try:
            result = native.execute(command, job.stdin, timeout, scratch=name)
            status, log = result.returncode, result.stderr.decode(errors="replace")
            sys.stdout.write(result.stdout.decode(errors="replace"))  # dumps to `-`
        except subprocess.TimeoutExpired:
            status, log = None, ""
        said = list(messages(directory / "messages"))
        if said and isinstance(said[-1], HeurError):
            raise said[-1]
        yield Finished(status, native.without_stack_dump(log), said, directory / "output")


def extract(
    paths: Sequence[str], template: Job, timeout: float | None = None
) -> list[list[Dispatch] | Finished]:
    """For each file its dispatches, or how the worker ended on it. One worker serves many."""
    results: list[list[Dispatch] | Finished] = []
    while rest := tuple(paths[len(results) :]):
        job = template._replace(goal="extract", line=template.line._replace(inputs=rest))
        with worker(job, timeout) as finished:
            results += finished.said
            # One that timed out after others gets the whole time in the next worker.
            is_to_blame = finished.status is not None or not finished.said
            if len(finished.said) < len(rest) and is_to_blame:
                results.append(finished)
    return results
