"""The peak memory of `check --run` on shapes that are extreme in one way each.

python benchmarks/run_memory.py [SHAPE ...]
"""

import json
import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from measure import BIN

SHAPES = (
    "262144x262144x512 bf16 tB",  # a result of 256 GiB
    "1024x1024x64 f64",  # the largest result that runs whole
    "256x256x65536 i8 tB",  # a long sum
    "1x256000x8192 tB",
    "conv 256x224x224x64 by 128x3x3 p1",
    "attention 64x128x16384x4096x128 kv8 causal",
    "softmax 4096x262144",  # the longest rows for one workgroup
)


def main():
    for shape in sys.argv[1:] or SHAPES:
        command = [BIN / "iree-heur", "check", "--run", shape, "-t", "mi300x", "-p", "tuned"]
        with TemporaryDirectory() as cache:
            environment = os.environ | {"IREE_HEUR_CACHE": cache}
            run = subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, env=environment)
            (row,) = json.load(run.stdout)
            *_, usage = os.wait4(run.pid, 0)
        seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(f"{shape}: {row['numbers'] or row['note']}; {peak:.0f} MiB, {seconds:.1f} s of CPU")


if __name__ == "__main__":
    main()
