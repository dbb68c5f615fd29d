"""`check --run` under `tuned`, on fresh GEMMs of the kinds that the latency model chooses for.

python benchmarks/aligned_gemms.py [--count 500] [--seed 13000]
"""

import argparse
import json
import random
import subprocess
from collections import Counter

from measure import BIN

TYPES = {
    "mi300x": ("f16", "bf16", "i8", "f8", "f32"),
    "mi355x": ("f16", "bf16", "i8", "f8", "f32"),
    "rx9070xt": ("f16", "bf16", "i8", "f8"),
}


def size(rng):
    """A multiple of 16, from 32 to about 16,000."""
    unit = rng.choice([16, 32, 64, 64, 128, 128, 256, 320])
    return unit * max(round(2 ** rng.uniform(5, 14) / unit), 1)


def checked(target, shapes):
    command = [BIN / "iree-heur", "check", "-", "--run", "--json", "-t", target, "-p", "tuned"]
    done = subprocess.run(command, input="\n".join(shapes), stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=13000)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    for at, (target, types) in enumerate(TYPES.items()):
        draws = range(at, options.count, len(TYPES))
        shapes = [f"{size(rng)}x{size(rng)}x{size(rng)} {rng.choice(types)} tB" for _ in draws]
        rows = checked(target, shapes)
        moved = sum("latency" in (row["mends"] or "") for row in rows)
        findings = [row for row in rows if row["finding"]]
        numbers = dict(Counter(row["numbers"] or "not run" for row in rows))
        print(f"{target}: the model moves {moved} of {len(rows)}; ", end="")
        print(f"{len(findings)} have findings; {numbers}", flush=True)
        for row in findings:
            print(f"  {row['problem']}, {row['config']}: {row['finding']}")


if __name__ == "__main__":
    main()
