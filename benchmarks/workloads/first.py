"""The time to the first compiled result, each in a new process with nothing cached.

The clock runs from the model's first line to the end of ``simulate``, and memory is read from
Linux's /proc. Only the ball's time is that of the whole process.
"""

import os
import re
import time
from pathlib import Path

from ..contenders import simulate
from ..harness import Figure, require
from . import ball, sized
from .startup import BALL, launch_cold

PRINT_PEAK = """
import re
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
TIMED = """
import time
{imports}
begun = time.perf_counter()
{call}
print(time.perf_counter() - begun)
"""
MEGABYTES_PER_KIBIBYTE = 1024 / 1e6
LEAST_MEGABYTES = 1.0
"""Less than this fits in what the allocator holds already, and would make a ratio meaningless."""


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * MEGABYTES_PER_KIBIBYTE


def report(shape, size, after_ball):
    """Run in the new process: print the seconds, the peak memory, and how much of it was added."""
    if after_ball:
        simulate(ball.model(0.999), 10)
        Path("/proc/self/clear_refs").write_text("5")  # The peak falls to what is in use.
    before, begun = peak_megabytes(), time.perf_counter()
    model, until, is_right = getattr(sized, shape)(size)
    run = simulate(model, until)
    seconds, peak = time.perf_counter() - begun, peak_megabytes()
    require(is_right(run), f"{shape} is wrong at size {size}")
    print(seconds, peak, peak - before)


def cost(shape, size, after_ball=False):
    return launch_cold(f"from {__name__} import report; report{shape, size, after_ball}")[1]


def small():
    seconds, (last, kibibytes) = launch_cold(BALL % True + PRINT_PEAK)
    require(abs(last - ball.bounce_time(0.999, 4)) < 1e-6, f"the last bounce is at {last}")
    peak = kibibytes * MEGABYTES_PER_KIBIBYTE
    yield Figure(f"the ball, whole process, seconds (peak {peak:.0f} MB)", seconds, target=2)
    seconds, peak, _ = cost("logistic", 3, after_ball=True)
    yield Figure(f"a further small model, seconds (peak {peak:.0f} MB)", seconds, target=0.3)


def large(shape, size, target):
    seconds, peak, _ = cost(shape, int(size))
    yield Figure(f"{int(size):,} {shape}, seconds (peak {peak:.0f} MB)", seconds, float(target))


def published():
    """Each SBML file in the folder ``HYBRIDAGG_MODELS``, read, compiled and run until 1."""
    folder = os.environ.get("HYBRIDAGG_MODELS")
    for file in map(str, sorted(Path(folder).glob("*.xml")) if folder else ()):
        sides = {
            "import hybridagg as ha": f"ha.simulate(ha.read_sbml({file!r}), 1, compiled=True)",
            "import roadrunner": f"roadrunner.RoadRunner({file!r})",
        }
        ours, peer = (launch_cold(TIMED.format(imports=x, call=sides[x]))[1][0] for x in sides)
        label = f"{Path(file).stem}, seconds (libRoadRunner loads it in {peer:.2f})"
        yield Figure(label, ours, target=1 + 3 * peer)


def tenfold(shape, size):
    """A ball is compiled first, since what every model pays once would hide the growth."""
    few, many = int(size), 10 * int(size)
    (short, _, less), (long, _, more) = (cost(shape, n, after_ball=True) for n in (few, many))
    yield Figure(f"seconds: {long:.2f} at {many:,} over {short:.2f} at {few:,}", long / short, 15)
    label = f"MB added: {more:.1f} at {many:,} over {less:.1f} at {few:,}"
    yield Figure(label, more / max(less, LEAST_MEGABYTES), 15)
