"""Time hybridagg against its peers, and print Markdown tables.

Each contender runs warm, on one thread, at the loosest power of ten as its tolerance that gives the
right number of events and the last one's time within 1e-6. Random workloads run at 1e-7, and their
error is the relative deviation of the event count from theory. The ratio is the peer's time per
event over ours. The exit status is 1 if an answer is wrong; a missed target is only marked.
Queues count customers as their events, and CUBA spikes. Workloads without a peer follow in a second
table.
"""

import argparse
import fnmatch
import functools
import os
import platform
import re
import sys
from importlib.metadata import distributions
from pathlib import Path

from .contenders import OPTIONS
from .harness import Contender, Failed, Match, Reference, Result, measure
from .workloads import SCALES, WORKLOADS, rows

SIDE = ["µs/event", "tolerance", "error"]
COLUMNS = ["workload", "hybridagg", "peer", "ratio", "target", "events"]
COLUMNS += [f"{whose} {column}" for column in SIDE for whose in ("our", "peer's")]
NAMES = [*WORKLOADS, *SCALES]
PACKAGES = ["hybridagg", "llvmlite", "numpy", "scipy", "sympy"]
PACKAGES += ["heyoka", "CyRK", "rebop", "simpy", "cimba", "Brian2"]
PACKAGES += ["libroadrunner", "scikit-sundae"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = f"any of {', '.join(NAMES)}, or a pattern such as 'net-*' (default: all)"
    parser.add_argument("workloads", nargs="*", help=choices)
    parser.add_argument("--only", choices=OPTIONS, help="only the rows for this way to simulate")
    parser.add_argument("--side", choices=["ours", "peer"], help="only this side of each row")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="draw the plots there instead")
    arguments = parser.parse_args()
    for name in arguments.workloads:
        if not fnmatch.filter(NAMES, name):
            parser.error(f"no workload is named {name!r}; choose from {', '.join(NAMES)}")
    return arguments


@functools.cache  # Rows that share a contender share its timing.
def outcome(contender: Contender, reference: Reference) -> Result | Failed:
    try:
        return measure(contender, reference)
    except Failed as failure:
        return failure


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def side_cells(result: Result | Failed | None) -> list[str]:
    if not isinstance(result, Result):
        return ["wrong" if result else "", "", ""]
    return [figure(result.microseconds_per_event), f"{result.tolerance:.0e}", f"{result.error:.1e}"]


def row(match: Match, ours: Result | Failed | None, peer: Result | Failed | None) -> list[str]:
    ratio_cell, target_cell = "", f"{match.target:g}×" if match.target else ""
    if isinstance(ours, Result) and isinstance(peer, Result):
        ratio = peer.microseconds_per_event / ours.microseconds_per_event
        ratio_cell = f"{figure(ratio)}×"
        if match.target:
            target_cell += " met" if ratio >= match.target else " missed"
    pairs = zip(side_cells(ours), side_cells(peer), strict=True)
    return [
        match.label,
        match.ours.name,
        match.peer.name,
        ratio_cell,
        target_cell,
        f"{match.reference.events:,.0f}",
        *(cell for pair in pairs for cell in pair),
    ]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(columns: list[str]) -> None:
    print_row(columns)
    print_row(["---"] * len(columns))


def compare(names: list[str], only: str | None, side: str | None) -> list[str]:
    """Print the table of the workloads that have peers, and return what went wrong."""
    print_head(COLUMNS)
    failures = []
    for name in names:
        for match in rows(name):
            if only not in (None, match.ours.name):
                continue
            ours = None if side == "peer" else outcome(match.ours, match.reference)
            peer = None if side == "ours" else outcome(match.peer, match.reference)
            print_row(row(match, ours, peer))
            for contender, result in (match.ours, ours), (match.peer, peer):
                if isinstance(result, Failed):
                    failures.append(f"{match.label}, {contender.name}: {result}")
    print()
    return failures


def gauge(names: list[str]) -> list[str]:
    """Likewise for those that have none. They run compiled, unless they say otherwise."""
    print_head(["workload", "figure", "measured", "target"])
    failures = []
    for name in names:
        try:
            for each in rows(name):
                target = f"{each.target:g} {'met' if each.met else 'missed'}" if each.target else ""
                print_row([name, each.label, figure(each.value), target])
        except Failed as failure:
            failures.append(f"{name}: {failure}")
    return failures


def print_setting() -> None:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    cpu = named[1] if named else platform.processor() or platform.machine()
    print(f"{cpu}, {os.cpu_count()} cores; {platform.system()}; Python {platform.python_version()}")
    installed = {name: each.version for name in PACKAGES for each in distributions(name=name)}
    print(", ".join(f"{name} {version}" for name, version in installed.items()), end="\n\n")


def main() -> int:
    arguments = parse_arguments()
    print_setting()
    if arguments.plots:
        from . import plots

        plots.draw(arguments.plots)
        return 0
    patterns, failures = arguments.workloads or ["*"], []
    names = [name for pattern in patterns for name in fnmatch.filter(NAMES, pattern)]
    if with_peers := [name for name in names if name in WORKLOADS]:
        failures += compare(with_peers, arguments.only, arguments.side)
    alone = [name for name in names if name in SCALES]
    if alone and arguments.only in (None, "compiled") and arguments.side != "peer":
        failures += gauge(alone)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
