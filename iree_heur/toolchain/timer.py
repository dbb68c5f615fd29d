"""Checks and times compiled modules: `python -m iree_heur.toolchain.timer DIRECTORY`.

It is a process of its own, since a faulty kernel takes the device context with it.
"""

import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import iree.runtime as runtime
import numpy as np

from iree_heur.toolchain.child_process import append, messages
from iree_heur.toolchain.trials import Module, Trial


class _Device:
    def __init__(self, uri: str) -> None:
        self.instance = runtime.VmInstance()
        self.device = runtime.get_device(uri)
        self.hal = runtime.create_hal_module(self.instance, self.device)

    def upload(self, raw: Any, element: str) -> Any:
        return self.device.allocator.allocate_buffer_copy(
            memory_type=runtime.MemoryType.DEVICE_LOCAL,
            allowed_usage=runtime.BufferUsage.DEFAULT,
            device=self.device,
            buffer=raw,
            element_type=getattr(runtime.HalElementType, element),
        )

    def load(self, binary: bytes, arguments: list[Any]) -> Any:
        """A function that runs the module and returns the buffer of its result."""
        module = runtime.VmModule.copy_buffer(self.instance, binary)
        context = runtime.VmContext(self.instance, modules=[self.hal, module])
        function, values = module.lookup_function("main"), runtime.VmVariantList(len(arguments))
        for each in arguments:
            values.push_ref(each)

        def call() -> Any:
            results = runtime.VmVariantList(1)
            context.invoke(function, values, results)
            return results.get_as_object(0, runtime.HalBufferView).get_buffer()

        return call

    def download(self, buffer: Any, like: Any) -> Any:
        view = runtime.HalBufferView(buffer, [like.nbytes], runtime.HalElementType.UINT_8)
        return runtime.DeviceArray(self.device, view).to_host().view(like.dtype).reshape(like.shape)


def _mismatch(got: Any, expected: Any, tolerance: float) -> str | None:
    wrong = ~(np.abs(got.astype(np.float32) - expected.astype(np.float32)) <= tolerance)
    if not wrong.any():
        return None
    at = np.unravel_index(wrong.argmax(), wrong.shape)
    first = f"result{list(map(int, at))} is {got[at]}, not {expected[at]}"
    return f"{first}; {wrong.sum()} elements differ"


def _checked(device: _Device, trial: Trial, module: Module, inputs: list[Any]) -> Any:
    """The function to time, or what is wrong with its result."""
    arguments = list(inputs)
    if not trial.takes_storage:  # it may add to the old result in place
        arguments[-1] = device.upload(*trial.inputs[-1])
    if trial.takes_storage:  # all ones is a NaN, so an element left unwritten shows
        arguments.append(
            device.upload(np.full(trial.expected.nbytes, 255, np.uint8), "UINT_8").get_buffer()
        )
    call = device.load(module.binary, arguments)
    once = device.load(module.once, arguments) if module.once else call
    return (
        _mismatch(device.download(once(), trial.expected), trial.expected, trial.tolerance) or call
    )


def run(directory: Path) -> None:
    """Says ("running", i) before it touches module i, so that a crash can be laid at its door."""
    uri, trial, modules = next(messages(directory / "job"))
    out = directory / "messages"
    device = _Device(uri)
    append(out, ("opened", None, None))
    if trial is None:
        return
    inputs = [device.upload(*each) for each in trial.inputs]
    calls = {}
    for number, module in modules.items():
        append(out, ("running", number, None))
        if isinstance(call := _checked(device, trial, module, inputs), str):
            append(out, ("wrong", number, call))
        else:
            calls[number] = call
    order = list(calls)
    for turn in range(trial.warm_ups + trial.repeats):
        for number in order:
            append(out, ("running", number, None))
            start = perf_counter()
            calls[number]()
            seconds = (perf_counter() - start) / modules[number].runs
            if turn >= trial.warm_ups:
                append(out, ("sample", number, seconds))
        order = order[1:] + order[:1]


if __name__ == "__main__":
    try:
        run(Path(sys.argv[1]))
    except (RuntimeError, ValueError, MemoryError) as error:
        sys.exit(f"error: {error}")
