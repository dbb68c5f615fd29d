"""Compiles one executable with the real compiler, and reads what its kernel uses."""

import io
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from time import perf_counter
from typing import Any, Literal, NamedTuple

from iree_heur.toolchain import native


class Kernel(NamedTuple):
    """Resources are None where they are not known."""

    status: Literal["ok", "failed", "crashed", "timeout"]
    detail: str = ""
    vgprs: int | None = None  # with the AGPRs
    agprs: int | None = None
    spills: int | None = None  # of vector registers; a scalar one goes to a spare lane
    scratch: int | None = None  # bytes for each thread
    lds: int | None = None
    threads: int | None = None
    seconds: float = 0.0

    @property
    def is_healthy(self) -> bool:
        return self.status == "ok" and not self.spills and not self.scratch

    def finding(self) -> str:
        if self.status != "ok":
            return f"{self.status}: {self.detail}"
        found = [f"{self.spills} spills"] * bool(self.spills)
        return ", ".join(found + [f"{self.scratch} B of scratch"] * bool(self.scratch))


def failure(status: int | None, log: str, timeout: float | None) -> Kernel:
    if status is None:
        return Kernel("timeout", f"no result in {timeout:g} s", seconds=timeout or 0.0)
    said = re.search(r"(?:error|LLVM ERROR): (.*)", native.without_stack_dump(log))
    message = shorten(said[1], 240, placeholder=" ...") if said else ""
    if signal := native.cause_of_death(status):
        return Kernel("crashed", f"{signal}, {message}" if message else signal)
    return Kernel("failed", message or log.strip()[-200:])


def build(executable: str, name: str, arguments: Sequence[str], timeout: float | None) -> Kernel:
    """`executable` is a module with one `hal.executable`; `name` is the kernel to read."""
    with TemporaryDirectory(prefix="iree-heur-") as directory:
        command = [native.tool("iree-compile"), *arguments, "--compile-mode=hal-executable"]
        command += ["--mlir-disable-threading", "--mlir-print-op-on-diagnostic=false"]
        command += [f"--iree-hal-dump-executable-binaries-to={directory}", "-"]
        start = perf_counter()
        try:
            result = native.execute(command, executable.encode(), timeout, scratch=directory)
        except subprocess.TimeoutExpired:
            return failure(None, "", timeout)
        seconds = perf_counter() - start
        if result.returncode:
            kernel = failure(result.returncode, result.stderr.decode(errors="replace"), timeout)
        elif binaries := list(Path(directory).glob("*.hsaco")):
            kernel = read_hsaco(binaries[0].read_bytes())[name]
        else:
            kernel = Kernel("ok", "resources unknown: the driver allocates registers for PTX")
    return kernel._replace(seconds=seconds)


def read_hsaco(binary: bytes) -> dict[str, Kernel]:
    import msgpack
    from elftools.elf.elffile import ELFFile

    notes: Any = ELFFile(io.BytesIO(binary)).get_section_by_name(".note")
    metadata = msgpack.unpackb(next(notes.iter_notes())["n_descdata"])
    return {
        kernel[".name"]: Kernel(
            "ok",
            vgprs=kernel[".vgpr_count"],
            agprs=kernel.get(".agpr_count", 0),
            spills=kernel[".vgpr_spill_count"],
            scratch=kernel[".private_segment_fixed_size"],
            lds=kernel[".group_segment_fixed_size"],
            threads=kernel[".max_flat_workgroup_size"],
        )
        for kernel in metadata["amdhsa.kernels"]
    }
