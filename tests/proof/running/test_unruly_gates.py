"""Gates that hang, linger, ask, flood, or write a bad report."""

import fcntl
import shlex

import pytest

from loopbot.proof.reports.read import MAX_BYTES
from tests.rig import needs
from tests.rig.projects import PYTHON, SHELL, rules

# Leaves its session and holds a lock for as long as it lives. The parent returns once it is held.
DAEMON = """\
import fcntl, os, sys, time
fcntl.flock(lock := open(sys.argv[1]), fcntl.LOCK_SH)
if not os.fork():
    os.setsid()
    time.sleep(120)
print("daemon started")
"""


@pytest.mark.parametrize("mode", ["none", "bubblewrap"])
@pytest.mark.parametrize(("then", "exit"), [("false", 1), ("sleep 120", 124)], ids=["ends", "hangs"])
@pytest.mark.sampled
def test_no_process_outlives_its_gate(fixed, tmp_path, mode, then, exit):
    if mode == "bubblewrap":
        needs.sandbox()
    lock = tmp_path / "lock"
    lock.touch()
    repo = fixed(
        gates={"v0": [f"{PYTHON} -c {shlex.quote(DAEMON)} {lock}; {then}"]},
        limits={"gate_minutes": 0.04 if exit == 124 else 1},
        sandbox={"mode": mode, "read": [str(lock)]},
    )
    proof = repo.proof()
    [ran] = proof["commands"]
    assert (proof["passed"], ran["exit"]) == (False, exit)
    assert "daemon started" in ran["output"]
    assert ("`limits.gate_minutes`" in proof["findings"][0]["message"]) == (exit == 124)
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises while the daemon lives


def test_a_gate_is_ended_at_the_bound_on_memory(fixed):
    grows = f"{PYTHON} -c 'import time; held = b\"x\" * 300_000_000; time.sleep(20)'"
    proof = fixed(gates={"v0": [f"[ ! -e tests/test_low.sh ] || {grows}"]}, limits={"memory_mb": 100}).proof()
    assert "too much memory (`limits.memory_mb`)" in proof["findings"][0]["message"]


def test_one_that_is_over_only_its_share_of_that_passes_alone(fixed):
    grows = f"{PYTHON} -c 'import time; held = b\"x\" * 150_000_000; time.sleep(1)'"
    assert fixed(gates={"v0": [grows]}, limits={"memory_mb": 300}).proof("--tier", "V0")["passed"]


@pytest.mark.parametrize("gate", ["read -r answer", "read -r answer < /dev/tty"])
def test_a_gate_that_asks_for_input_gets_none(fixed, gate):
    assert fixed(gates={"v0": [gate]}).proof()["commands"][0]["exit"] == 1


@pytest.mark.long
def test_of_a_flood_the_head_and_the_tail_are_kept(fixed):
    size = 10**9 if needs.FULL else 10**7
    gate = f"echo first; yes | head -c {size}; echo last; false"
    output = fixed(gates={"v0": [gate]}).proof()["commands"][0]["output"]
    assert output.startswith("first") and output.rstrip().endswith("last") and len(output) < 5000


@pytest.mark.parametrize(
    ("gate", "complaint"),
    [
        ("true {report}", "exited 0 and wrote no report"),
        ("echo '<testsuite><testcase' > {report}", "not well-formed XML"),
        (f"head -c {MAX_BYTES + 1} /dev/zero > {{report_dir}}/big.xml", "a report of over 32 MB"),
        (
            """echo "<testcase name='$(ls tests | wc -l)'><failure/></testcase>" > '{report}'""",
            "exited 0: 3 failed",
        ),
    ],
    ids=["missing", "malformed", "oversized", "at odds with the exit code"],
)
def test_exit_0_with_a_bad_report_is_not_green(fixed, gate, complaint):
    on_the_base = f"[ -e tests/test_low.sh ] || exec {SHELL.settings['gates']['v1'][0]}"
    proof = fixed(gates={"v1": [f"{on_the_base}; {gate}"]}).proof()
    assert rules(proof, "fails") == ["gate"]
    assert complaint in proof["findings"][0]["message"]
