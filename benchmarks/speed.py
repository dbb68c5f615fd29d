"""iree-heur-opt beside iree-opt, and the lab on long lists.

python benchmarks/speed.py [OTHER_VENV/bin]    # also times that installation's pass
"""

import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import aligned_gemms
from measure import BIN, side_by_side
from population import shapes

FUNCTION = """func.func @f{i}(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {c}
  %init = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
  %sum = linalg.matmul {maps}ins(%a, %b : {a}, {b}) outs(%init : {c}) -> {c}
  return %sum : {c}
}}
"""


_MAPS = ", ".join(f"affine_map<(m, n, k) -> ({axes})>" for axes in ("m, k", "n, k", "m, n"))


def sizes(count, size=shapes.size):
    """All distinct."""
    rng, found = random.Random(0), {}
    while len(found) < count:
        found[tuple(max(size(rng), 16) for _ in "mnk")] = None
    return list(found)


def function(number, m, n, k, is_modelled):
    rhs, maps = (f"{n}x{k}", f"indexing_maps = [{_MAPS}] ") if is_modelled else (f"{k}x{n}", "")
    types = {"a": f"tensor<{m}x{k}xf16>", "b": f"tensor<{rhs}xf16>", "c": f"tensor<{m}x{n}xf32>"}
    return FUNCTION.format(i=number, maps=maps, **types)


def selection(count, is_modelled, other):
    """The latency model weighs the tiles of aligned matmuls with B transposed."""
    drawn = enumerate(sizes(count, aligned_gemms.size if is_modelled else shapes.size))
    Path("f.mlir").write_text("".join(function(at, *each, is_modelled) for at, each in drawn))
    arguments = ["--iree-gpu-test-target=mi300x@hip", "f.mlir"]
    arguments.append("--pass-pipeline=builtin.module(iree-llvmgpu-select-lowering-strategy)")
    commands = {"iree-opt": ["iree-opt", *arguments]}
    for policy in ("upstream", "tuned"):
        commands[policy] = ["iree-heur-opt", *arguments, f"--iree-heur-policy={policy}"]
    if other:
        commands["other"] = [other / "iree-heur-opt", *arguments]
    repeats = 21 if count == 1 else 7 if count <= 5000 else 1
    results = side_by_side(*commands.values(), repeats=repeats)
    heading = f"{count:6} {'aligned tB' if is_modelled else 'of any size'}"
    for label, (seconds, peak) in zip(commands, results, strict=True):
        ratio = seconds / results[0][0]
        print(f"{heading}, {label:8}: {seconds:6.3f} s ({ratio:.2f}x), {peak:.0f} MiB", flush=True)


def diff(count):
    rows = (f"{m},{n},{k},f16\n" for m, n, k in sizes(count))
    Path("shapes.csv").write_text("M,N,K,dtype\n" + "".join(rows))
    command = ["iree-heur", "diff", "shapes.csv", "--target=mi355x", "--policy=tuned"]
    ((seconds, peak),) = side_by_side(command, repeats=3 if count <= 10_000 else 1)
    print(f"diff of {count} shapes: {seconds:.2f} s, {peak:.0f} MiB")


def repeated_check():
    command = ["iree-heur", "check", "llm-prefill", "--target=mi300x", "--cache=cache"]
    ((seconds, _),) = side_by_side(command)
    last = subprocess.check_output([BIN / command[0], *command[1:]], text=True).splitlines()[-1]
    print(f"repeated check: {seconds:.2f} s; {last}")


if __name__ == "__main__":
    installation = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
    with TemporaryDirectory() as directory:
        os.chdir(directory)
        for kind in ((1, False), (1, True), (5000, False), (5000, True), (50_000, False)):
            selection(*kind, installation)
        for lines in (10_000, 100_000):
            diff(lines)
        repeated_check()
