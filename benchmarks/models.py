"""Real models under `upstream` and stock iree-compile: the same bytes, and at what cost.

python benchmarks/models.py DIRECTORY    # needs onnx, huggingface_hub, torch and transformers
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from measure import BIN, side_by_side

from iree_heur import compile_model
from iree_heur.toolchain import native, targets

TARGETS = ("mi300x", "mi355x", "gfx1201", "sm_80")
# The models are f32, for which RDNA4 and sm_80 have no intrinsic.
TO_F16 = "--iree-input-demote-f32-to-f16"


def minilm(path, sizes):
    import onnx
    from huggingface_hub import hf_hub_download

    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for value in (*model.graph.input, *model.graph.output):
        for dim, size in zip(value.type.tensor_type.shape.dim, sizes, strict=False):
            if size:
                dim.dim_value = size
    onnx.save(model, path)


def resnet(path):
    import torch
    from transformers import ResNetForImageClassification

    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    torch.onnx.export(model, (torch.zeros(2, 3, 224, 224),), path, opset_version=17, dynamo=False)


MODELS = {
    "minilm-static": lambda path: minilm(path, (1, 128)),
    "minilm-dynamic": lambda path: minilm(path, (None, None)),
    "minilm-dynamic-batch": lambda path: minilm(path, (None, 128)),
    "resnet50": resnet,
}


def imported(name):
    if not Path(f"{name}.mlirbc").exists():
        MODELS[name](f"{name}.onnx")
        importer = [BIN / "iree-import-onnx", f"{name}.onnx", "--opset-version=17"]
        subprocess.run([*importer, "-o", "model.mlir"], check=True)
        native.run("iree-opt", ["--emit-bytecode", "model.mlir", "-o", f"{name}.mlirbc"])
    return f"{name}.mlirbc"


def compare(name, target):
    arguments = [*targets.compile_flags(target, {}), imported(name)]
    arguments += [TO_F16] * (not target.startswith("mi"))
    dumps = Path(f"{name}-{target}")
    stock = native.run("iree-compile", arguments)
    if stock.returncode:
        error = re.search("error: .{0,150}|$", stock.stderr.decode())[0]
        print(f"{name} {target}: stock fails: {error}")
        return
    # In a run of its own, since dumping changes the locations in the .vmfb.
    dump = f"--iree-hal-dump-executable-configurations-to={dumps}"
    native.run("iree-compile", [*arguments, dump, "-o", os.devnull])
    texts = [path.read_text() for path in dumps.iterdir()]
    mma = sum("mma_kind" in text and "<TileAndFuse>" in text for text in texts)
    summary = compile_model([*arguments, "-o", "ours.vmfb"])
    same = Path("ours.vmfb").read_bytes() == stock.stdout
    counts = f"Python took {summary.taken} of {mma} MMA, left {summary.left}"
    print(f"{name} {target}: same .vmfb: {same}; {counts}")


def main():
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    for name in MODELS:
        for target in TARGETS:
            compare(name, target)
    arguments = ["--iree-hal-target-device=hip", "--iree-rocm-target=mi300x", "-o", "out.vmfb"]
    arguments.append(imported("minilm-static"))
    stock, ours = side_by_side(["iree-compile", *arguments], ["iree-heur", "compile", *arguments])
    for at, unit in enumerate(("s", "MiB")):
        print(f"MiniLM: {ours[at]:.1f} {unit}, stock {stock[at]:.1f} ({ours[at] / stock[at]:.2f}x)")


if __name__ == "__main__":
    main()
