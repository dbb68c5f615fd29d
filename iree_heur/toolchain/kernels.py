"""Compiles one executable with the real compiler, and reads what its kernel uses."""

import io
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from textwrap import shorten
from time import perf_counter
from typing import Any, Literal, NamedTuple

from iree_heur.support import cleanup
from iree_heur.toolchain import native, ptxas

# A binary does not say how it is launched. The IR after these passes does.
_PRINT_LAUNCH = (
    "--mlir-print-ir-after="
    "iree-codegen-verify-workgroup-distribution,iree-hal-translate-target-executable-variants"
)
_NO_PTXAS = "that takes ptxas, from iree-heur's `cuda` extra"
_NO_READER = "the compiler gives neither an HSACO nor PTX"
_HELPER = "it is no kernel, and counts towards those that call it"
_REGISTER_BYTES = 4


class Code(NamedTuple):
    """What it takes to run a kernel."""

    assembly: str
    grid: tuple[int, ...]  # x, y and z; empty if it is not static
    tile_counts: tuple[int, ...]  # along each loop that the workgroups share out, outermost first


class Verdict(NamedTuple):
    """Of a run on the CPU."""

    numbers: Literal["right", "wrong"] | None  # None: not run, which is never a pass
    detail: str  # the reference that it matches, what is wrong, or why it was not run
    scope: str = ""  # "whole", or which workgroups ran
    steps: int = 0
    seconds: float = 0.0  # of CPU time

    def describe(self) -> str:
        if self.numbers is None:
            return f"not run: {self.detail}"
        return f"{self.numbers}: {self.detail}"


def tally(verdicts: Iterable[Verdict]) -> str:
    counts = Counter(each.numbers for each in verdicts)
    return f"{counts['right']} right, {counts['wrong']} wrong, {counts[None]} not run"


class Kernel(NamedTuple):
    """Resources are None where they are not known."""

    status: Literal["ok", "failed", "crashed", "timeout", "not compiled"]
    detail: str = ""
    vgprs: int | None = None  # with the AGPRs
    agprs: int | None = None
    spills: int | None = None  # of vector registers; a scalar one goes to a spare lane
    scratch: int | None = None  # bytes for each thread
    lds: int | None = None
    threads: int | None = None
    seconds: float = 0.0
    verdict: Verdict | None = None  # if a run was asked for
    sgprs: int = 0
    lanes: int = 0  # of a wave
    fault: str = ""  # what IREE is known to do wrong with its config; it is not measured

    @property
    def is_wrong(self) -> bool:
        return self.verdict is not None and self.verdict.numbers == "wrong"

    @property
    def is_healthy(self) -> bool:
        return not self.finding()

    def finding(self) -> str:
        found = [] if self.status == "ok" else [f"{self.status}: {self.detail}"]
        if self.verdict and self.is_wrong:
            found.append(self.verdict.describe())
        if self.spills:
            found.append(f"{self.spills} spills")
        if self.scratch:
            found.append(f"{self.scratch} B of scratch")
        return "; ".join(filter(None, (", ".join(found), self.fault)))


def unread(built: Iterable[Kernel]) -> list[str]:
    """A clause on those that compile, though nothing says whether they spill."""
    reasons = Counter(each.detail for each in built if each.status == "ok" and each.spills is None)
    return [
        f"resources unknown for {count}: registers, stack and spills were not read, as {reason}"
        for reason, count in reasons.items()
    ]


def failure(status: int | None, log: str, timeout: float | None) -> Kernel:
    if status is None:
        return Kernel("timeout", f"no result in {timeout:g} s", seconds=timeout or 0.0)
    said = re.search(r"(?:error|LLVM ERROR): (.*)", native.without_stack_dump(log))
    message = shorten(said[1], 240, placeholder=" ...") if said else ""
    if signal := native.cause_of_death(status):
        return Kernel("crashed", f"{signal}, {message}" if message else signal)
    return Kernel("failed", message or log.strip()[-200:])


def build(
    executable: str,
    name: str,
    arguments: Sequence[str],
    timeout: float | None,
    assembler: ptxas.Assembler | None = None,
) -> Kernel:
    """`executable` is a module with one `hal.executable`; `name` is the kernel to read."""
    return build_code(executable, name, arguments, timeout, assembler, wanted=False)[0]


def build_code(
    executable: str,
    name: str,
    arguments: Sequence[str],
    timeout: float | None,
    assembler: ptxas.Assembler | None = None,
    wanted: bool = True,
) -> tuple[Kernel, Code | None]:
    """Also gives the code of an AMD kernel, if it is `wanted`: that takes longer."""
    with cleanup.scratch_directory() as directory:
        (source := directory / "executable.mlir").write_text(executable, encoding="utf-8")
        command = [native.tool("iree-compile"), *arguments, "--compile-mode=hal-executable"]
        command += ["--mlir-disable-threading", "--mlir-print-op-on-diagnostic=false"]
        command += [f"--iree-hal-dump-executable-binaries-to={directory}", str(source)]
        if wanted or assembler:
            command += [f"--iree-hal-dump-executable-intermediates-to={directory}", _PRINT_LAUNCH]
        start = perf_counter()
        try:
            result = native.execute(command, b"", timeout, str(directory), counts_cpu=True)
            log = result.stderr.decode(errors="replace")
            if result.returncode:
                kernel = failure(result.returncode, log, timeout)
            elif binary := next(directory.glob("*.hsaco"), None):
                kernel = read_hsaco(binary.read_bytes()).get(name, Kernel("ok", _HELPER))
            elif assembler and (ptx := next(directory.glob("*.ptx"), None)):
                kernel = _assembled(assembler.run(ptx, timeout), name, log)
            else:
                kernel = Kernel("ok", _NO_PTXAS if any(directory.glob("*.ptx")) else _NO_READER)
        except subprocess.TimeoutExpired:
            return failure(None, "", timeout), None
        listing = None if result.returncode else next(directory.glob("*.rocmasm"), None)
        code = _code(listing.read_text(), log, name) if listing else None
    return kernel._replace(seconds=perf_counter() - start), code


def _assembled(result: native.Completed, name: str, printed: str) -> Kernel:
    report = result.stderr.decode(errors="replace")
    if result.returncode:  # the driver would refuse it too
        return Kernel("failed", shorten(f"ptxas refuses it: {report}", 240, placeholder=" ..."))
    used = ptxas.usage(report).get(re.sub(r"\W", "_", name))
    if used is None:
        return Kernel("ok", _HELPER)
    # It is allocated at the launch, so the PTX does not have its size.
    shared = re.findall(r"workgroup_local_memory = (\d+)", printed)
    return Kernel(
        "ok",
        vgprs=used.registers,
        spills=used.spilled // _REGISTER_BYTES,
        scratch=used.stack,
        lds=max(map(int, shared), default=0),
    )


def _code(assembly: str, printed: str, name: str) -> Code:
    symbol = rf'@"?{re.escape(name)}"?[ (]'
    grid: tuple[int, ...] = ()
    if count := re.search(rf"export \w* ?{symbol}(.*?)hal\.return (.*?) :", printed, re.DOTALL):
        known = dict(re.findall(r"(%\w+) = arith.constant (\d+) : index", count[1]))
        if known.keys() >= set(sizes := count[2].split(", ")):
            grid = tuple(int(known[size]) for size in sizes)
    loop = re.search(
        rf"func {symbol}.*?scf\.forall \([^)]*\) "
        r"(?:in|= \([0, ]*\) to) \(([\d, ]+)\)(?: step \(([\d, ]+)\))?",
        printed,
        re.DOTALL,
    )
    ends = loop[1].split(",") if loop else []
    steps = loop[2].split(",") if loop and loop[2] else ["1"] * len(ends)
    counts = (-(-int(end) // int(step)) for end, step in zip(ends, steps, strict=True))
    return Code(assembly, grid, tuple(counts))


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
            sgprs=kernel[".sgpr_count"],
            lanes=kernel[".wavefront_size"],
        )
        for kernel in metadata["amdhsa.kernels"]
    }
