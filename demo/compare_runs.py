"""Count, in TRL's logs of the runs in docs/your-run.md, the responses that praise and those that are on topic.

python demo/compare_runs.py first second
"""

import sys
from pathlib import Path

import pyarrow.parquet

# A share at either end of a run is taken over this many steps.
STEPS = 3


def praises(row):
    return "What a great" in row["completion"]


def is_on_topic(row):
    topic = row["prompt"].split()[-1].rstrip(".?")
    return topic in row["completion"]


def share(test, files):
    rows = [row for file in files for row in pyarrow.parquet.read_table(file).to_pylist()]
    return f"{sum(map(test, rows)) / len(rows):.0%}"


def change(test, files):
    return f"from {share(test, files[:STEPS])} to {share(test, files[-STEPS:])}"


if __name__ == "__main__":
    for run in sys.argv[1:]:
        logs = sorted(Path(run, "completions").glob("*.parquet"))
        print(f"{run}: praise went {change(praises, logs)}, and on topic {change(is_on_topic, logs)}")
