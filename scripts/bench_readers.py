"""Time `load_pairs` on each format at some number of rows, and at ten times as many."""

import argparse
import csv
import json
import random
import tempfile
import time
from pathlib import Path

import pyarrow
import pyarrow.parquet

from reward_lens.data.readers import load_pairs

FORMATS = ("jsonl", "json", "csv", "parquet")


def make_rows(count: int) -> list[dict[str, str]]:
    rng = random.Random(0)
    words = [f"word{number}" for number in range(1000)]
    lengths = {"prompt": 20, "chosen": 50, "rejected": 50}
    return [{name: " ".join(rng.choices(words, k=k)) for name, k in lengths.items()} for _ in range(count)]


def write(path: Path, rows: list[dict[str, str]]) -> None:
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        elif path.suffix == ".json":
            json.dump(rows, file)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def seconds(path: Path, rows: list[dict[str, str]], repeats: int) -> float:
    """The least processor time over the repeats, which other work on the machine disturbs least."""
    write(path, rows)
    times = []
    for _ in range(repeats):
        start = time.process_time()
        count = len(load_pairs(path))
        times.append(time.process_time() - start)
        assert count == len(rows)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="the smaller number of rows")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = make_rows(10 * options.rows)
    print(f"| Format | {options.rows:,} rows | {len(rows):,} rows | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in FORMATS:
            path = Path(folder, f"pairs.{suffix}")
            small, large = (seconds(path, part, options.repeats) for part in (rows[: options.rows], rows))
            print(f"| {suffix} | {small:.2f} s | {large:.2f} s | {large / small:.1f} |")


if __name__ == "__main__":
    main()
