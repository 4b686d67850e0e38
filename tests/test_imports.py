"""The heavy dependencies are paid for only by those who use them."""

import subprocess
import sys

PLAIN_RUN = """
import sys
import hybridagg as ha

clock = ha.Aggregate("clock")
clock.every(1, name="tick")
print(ha.simulate(clock, until=3).n_events)
print([name for name in ("llvmlite", "matplotlib", "pandas") if name in sys.modules])
"""


def test_short_interpreted_run_is_silent_and_imports_nothing_heavy():
    child = subprocess.run([sys.executable, "-c", PLAIN_RUN], capture_output=True, text=True)
    assert child.stderr == ""
    assert child.stdout.splitlines() == ["3", "[]"]
