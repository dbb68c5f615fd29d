"""Times whole programs on a GPU, with the copies that a rewrite adds, under stock and a policy.

python benchmarks/rewrites_timed.py [SHAPE...] [--target h100] [--policy FILE] [--device cuda]

`iree-heur bench` times one dispatch, so it cannot judge a rewrite. Each result is first compared
with NumPy's. A shape is a plain f16 matmul, or an f16 attention with no mask.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from iree_heur import compile_model
from iree_heur.drivers.kernels.items import Item, machine
from iree_heur.lab.inputs.attention import Attention
from iree_heur.lab.inputs.notation import parse
from iree_heur.policy.loading import load_policy
from iree_heur.toolchain import trials

SHAPES = (
    *(f"attention {sizes}" for sizes in ("8x12x197x197x64", "2x12x77x77x64", "1x20x1500x1500x64")),
    *(f"attention 2x8x1024x1024x{head}" for head in (40, 80)),
    *(f"attention 2x12x?{length}x?{length}x64" for length in (16, 128, 500)),
    *(f"768x3072x?{depth}" for depth in (128, 2000)),
)
RUNS = 20  # of each dispatch in one call, so that the call's own cost does not count
TOLERANCE = 0.01  # of an element's size plus the root mean square of all


def expected(shape, operands):
    operands = [operand.astype(np.float32) for operand in operands]
    if not isinstance(shape, Attention):
        return operands[0] @ operands[1]
    queries, keys, values = operands
    scores = queries @ keys[:, :, None].swapaxes(-1, -2) * shape.head_size**-0.5
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True) @ values[:, :, None]).astype(np.float16)


def trial_of(shape, source):
    rng = np.random.default_rng(0)
    sizes = (tuple(map(int, spelled.split("x")[:-1])) for spelled in source.call.inputs)
    operands = [rng.standard_normal(size).astype(np.float16) for size in sizes]
    right = expected(shape, operands)
    size = abs(right.astype(np.float32)).ravel()
    result = trials.Expected(
        right.shape, right.ravel(), TOLERANCE * (size + np.sqrt(np.mean(size**2)))
    )
    inputs = [(operand.view(np.uint16), "FLOAT_16") for operand in operands]
    return trials.Trial(inputs, [result], takes_storage=False)


def module_of(source, on, policy):
    with TemporaryDirectory() as directory:
        program, binary = Path(directory, "program.mlir"), Path(directory, "program.vmfb")
        program.write_bytes(source.text)
        repeat = f"--iree-hal-benchmark-dispatch-repeat-count={RUNS}"
        arguments = [str(program), *on.line.spelled(), repeat, "-o", str(binary)]
        compile_model(arguments, policy, verify=False, inputs=source.call.inputs)
        return trials.Module(binary.read_bytes(), RUNS)


def cell(measurement):
    if measurement.status != "ok":
        return f"{measurement.status}: {measurement.detail}"
    return f"{measurement.time_us:,.1f} us ({measurement.spread:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--target", default="h100")
    parser.add_argument("--policy", default="passes/nvidia_matrix_units.toml")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    policies = ("upstream", options.policy)
    on = machine(options.target, load_policy(options.policy))
    shapes = [parse(text, "f16") for text in options.shapes]
    sources = [Item("", on, None, shape=shape).as_source() for shape in shapes]
    sources = [
        source._replace(call=source.call._replace(inputs=tuple(shape.argument_types(on.target))))
        for shape, source in zip(shapes, sources, strict=True)
    ]
    with ThreadPoolExecutor() as pool:
        built = [[pool.submit(module_of, s, on, policy) for policy in policies] for s in sources]
    print(f"On {trials.require_device(options.device).name}: medians, and their spreads.")
    print(f"| problem | {' | '.join(policies)} |")
    for shape, source, futures in zip(shapes, sources, built, strict=True):
        modules = dict(enumerate(future.result() for future in futures))
        times = trials.measure(options.device, trial_of(shape, source), modules, timeout=20)
        print(f"| {shape} | {' | '.join(cell(times[number]) for number in modules)} |", flush=True)


if __name__ == "__main__":
    main()
