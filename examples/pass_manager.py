"""The pass in your own PassManager, between native passes."""

from pathlib import Path

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from iree_heur import SelectLoweringStrategy

with ir.Context():
    module = ir.Module.parse(Path(__file__).with_name("matmul.mlir").read_text())
    manager = PassManager()
    manager.add("canonicalize")
    manager.add(SelectLoweringStrategy(target="mi300x", policy="tuned"))
    manager.add("cse")
    manager.run(module.operation)
    print(module.operation.get_asm(use_local_scope=True))
