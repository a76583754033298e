import signal
import subprocess
import sys

import pytest

from reward_lens import RewardLensError
from reward_lens.records.ledger import Ledger

WRITER = """
import sys
from reward_lens.records.ledger import Ledger
for i in range(int(sys.argv[2])):
    Ledger().append("rejected", writer=sys.argv[1], number=i, padding="x" * 5000)
    print(i, flush=True)
"""


def writer(name, count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, name, str(count)], stdout=subprocess.PIPE, text=True
    )


def test_two_processes_write_at_once_and_the_chain_holds():
    for process in [writer("a", 60), writer("b", 60)]:
        process.communicate()
    written = sorted((entry.body["writer"], entry.body["number"]) for entry in Ledger().entries())
    assert written == [(name, i) for name in "ab" for i in range(60)]


def test_a_killed_writer_loses_nothing_that_it_recorded_and_blocks_nobody():
    with writer("doomed", 10**6) as process:
        for _ in range(10):
            recorded = int(process.stdout.readline())
        process.send_signal(signal.SIGKILL)
    Ledger().append("run", run="after")
    *before, last = Ledger().entries()
    assert len(before) > recorded and last.body["run"] == "after"


def test_a_write_cut_at_any_byte_leaves_the_earlier_entries():
    ledger = Ledger()
    first = ledger.append("run", run="kept")
    whole = ledger.path.read_bytes()
    ledger.append("run", run="torn")
    torn = ledger.path.read_bytes()
    for end in range(len(whole), len(torn), 23):
        ledger.path.write_bytes(torn[:end])
        assert ledger.entries() == [first]
        assert [first, ledger.append("run", run="next")] == ledger.entries()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda lines: [lines[0], lines[1].replace(b"failed", b"passed"), lines[2]],
        lambda lines: [lines[0], lines[2]],
        lambda lines: [lines[0], lines[2], lines[1]],
    ],
)
def test_an_edited_dropped_or_moved_entry_is_named(tamper):
    ledger = Ledger()
    for verdict in ("underpowered", "failed", "trend_only"):
        ledger.append("verdict", verdict=verdict)
    assert len(ledger.entries()) == 3
    ledger.path.write_bytes(b"".join(tamper(ledger.path.read_bytes().splitlines(keepends=True))))
    with pytest.raises(RewardLensError, match="line 2"):
        ledger.entries()
