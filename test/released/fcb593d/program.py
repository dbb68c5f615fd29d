"""Uses all of the release's public API. program.out is what the release printed."""

import sys
from pathlib import Path

from iree.compiler import ir, passmanager

from iree_heur import (
    Declined,
    HeurError,
    PolicyError,
    SelectLoweringStrategy,
    candidates,
    compile_model,
    load_policy,
    write_spec,
)

HERE, MODEL = Path(__file__).parent, Path(sys.argv[1])
PROBLEMS = [
    ("4096x4096x2048 bf16", "mi300x"),
    ("8x1000x520x768 i8 tB +=", "mi355x"),
    ("conv 2x28x28x64 by 96x3x3 p1", "gfx1201"),
]

for name in ("every_key.toml", "every_rule.toml", "every_step.py"):
    policy = load_policy(HERE / name)
    for shape, target in PROBLEMS:
        best = candidates(shape, target, policy)[0]
        print(name, best.describe(), best.lowering_config(), best.translation_info(), sep="\n")

for call in (
    lambda: candidates("512x512x512 f32", "mi300x", HERE / "every_step.py"),
    lambda: candidates("512x512x512", "no-such-chip"),
    lambda: load_policy("no-such-policy"),
):
    try:
        call()
    except (Declined, PolicyError, HeurError) as error:
        print(type(error).__name__)

with ir.Context():
    module, manager = ir.Module.parse(MODEL.read_text()), passmanager.PassManager("builtin.module")
    manager.add(SelectLoweringStrategy(target="mi300x", policy=str(HERE / "every_step.py")))
    manager.run(module.operation)
    print("MFMA_F32_32x32x8" in str(module))

flags = [MODEL, "--iree-hal-target-device=hip", "--iree-rocm-target=mi300x", "-o"]
for summary in (
    compile_model(
        [*flags, "model.vmfb"], policy=HERE / "every_step.py", data_tile=False, verify=True
    ),
    write_spec([*flags, "spec.mlir"], policy=HERE / "every_step.py", verify=False),
):
    print(summary.taken, summary.changed, summary.left, len(summary.notes))
