"""iree-heur-opt beside iree-opt, and the lab on long lists.

python benchmarks/speed.py
"""

import os
import random
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import BIN, side_by_side
from population import shapes

FUNCTION = """func.func @f{i}(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {c}
  %init = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
  %sum = linalg.matmul ins(%a, %b : {a}, {b}) outs(%init : {c}) -> {c}
  return %sum : {c}
}}
"""


def sizes(count):
    rng = random.Random(0)
    return [[max(shapes.size(rng), 16) for _ in "mnk"] for _ in range(count)]


def selection(count):
    functions = (
        FUNCTION.format(
            i=i, a=f"tensor<{m}x{k}xf16>", b=f"tensor<{k}x{n}xf16>", c=f"tensor<{m}x{n}xf32>"
        )
        for i, (m, n, k) in enumerate(sizes(count))
    )
    Path("f.mlir").write_text("".join(functions))
    arguments = ["--iree-gpu-test-target=mi300x@hip", "f.mlir"]
    arguments.append("--pass-pipeline=builtin.module(iree-llvmgpu-select-lowering-strategy)")
    ours = [["iree-heur-opt", *arguments, f"--iree-heur-policy={p}"] for p in ("upstream", "tuned")]
    results = side_by_side(["iree-opt", *arguments], *ours, repeats=9 if count <= 5000 else 1)
    for label, (seconds, peak) in zip(("iree-opt", "upstream", "tuned"), results, strict=True):
        ratio = seconds / results[0][0]
        print(f"{count:6} functions, {label:8}: {seconds:6.2f} s ({ratio:.2f}x), {peak:.0f} MiB")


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
    with TemporaryDirectory() as directory:
        os.chdir(directory)
        for functions in (1, 5000, 50_000):
            selection(functions)
        for lines in (10_000, 100_000):
            diff(lines)
        repeated_check()
