"""`profile`'s floor and estimate against the timed GEMMs, and the constants for profile.toml.

python benchmarks/profile_accuracy.py ../shared/timings [--kernels 31] [--seed 23]

It is `iree-heur fit --model profile` with a fuller report, and compiles 31 kernels of each file.
"""

import argparse
from collections import defaultdict
from statistics import geometric_mean, median

import tomli_w

from iree_heur.drivers.kernels.builder import default_builder
from iree_heur.lab.profile import fitting, timed_kernels
from iree_heur.lab.timing import table
from iree_heur.policy.policy import built_in

CHIPS = {"mi300x": "gfx942", "mi355x": "gfx950", "rx9070xt": "gfx1201"}
COMPILE_SECONDS = 10


def sampled(folder, per_problem, seed):
    records = [record for path in table.paths_in([folder]) for record in table.read(path, CHIPS)]
    return timed_kernels.sample(records, built_in("upstream"), (), per_problem, seed)


def share_of_best_speed(rows):
    """Of the config that the estimate ranks first, among those sampled for each problem."""
    problems = defaultdict(list)
    for row in rows:
        problems[row["target"], row["name"]].append(row)
    return geometric_mean(
        min(row["time_us"] for row in own)
        / min(own, key=lambda row: row["estimated_us"])["time_us"]
        for own in problems.values()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timings")
    parser.add_argument("--kernels", type=int, default=31, help="of each file")
    parser.add_argument("--seed", type=int, default=23)
    options = parser.parse_args()
    kernels = sampled(options.timings, options.kernels, options.seed)
    with default_builder(COMPILE_SECONDS) as builder:
        tables, rows, lines = fitting.fit(kernels, built_in("upstream"), builder)
    print(*lines, f"All: {fitting.summary(rows)}", sep="\n")
    shares = [row["floor_us"] / row["time_us"] for row in rows]
    print(
        f"The floor is {median(shares):.2f} of the time in the median, {max(shares):.2f} at most."
    )
    for row in rows:
        if row["floor_us"] > row["time_us"]:
            print(
                "  above: {problem} on {target}, {config}: {floor_us} ({floor_unit})".format(**row)
            )
    print(f"The first by the estimate has {share_of_best_speed(rows):.2%} of the best speed.\n")
    print(tomli_w.dumps(tables))


if __name__ == "__main__":
    main()
