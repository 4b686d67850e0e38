"""The work-precision plot and the scaling plot."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from .harness import LADDER, Failed, best_time, clock, measure
from .workloads import neuron, overheads, rooms


def new_axes(title: str, xlabel: str):
    axes = Figure(figsize=(7, 4.4), layout="constrained").subplots()
    axes.set(title=title, xlabel=xlabel, ylabel="µs per event", xscale="log", yscale="log")
    axes.grid(alpha=0.3)
    return axes


def work_precision():
    """A point for each tolerance that gives the right number of spikes."""
    axes = new_axes("One neuron, 1,117 spikes", "error in the time of the last spike")
    compiled, default, _ = neuron.matches()
    for label, contender, tolerances, style in [
        ("hybridagg, compiled", compiled.ours, LADDER[4:12], "o-C0"),
        ("heyoka", compiled.peer, LADDER[4:12], "s-C1"),
        ("hybridagg, default", default.ours, LADDER[5:12:2], "o--C0"),
        (default.peer.name, default.peer, LADDER[5:12:2], "s--C2"),
    ]:
        points = []
        for tolerance in tolerances:
            run = contender.prepare(tolerance)
            with suppress(Failed):
                answer, seconds = clock(run, True)
                if seconds < 1 or not contender.cheap_trace:
                    timer = best_time if seconds < 1 else clock
                    _, seconds = timer(partial(run, False))
                if answer.events == neuron.ANSWER.events:
                    points.append((neuron.ANSWER.error(answer), 1e6 * seconds / answer.events))
        axes.plot(*zip(*points, strict=True), style, label=label)
    axes.axvline(neuron.ANSWER.within, color="grey", linestyle=":", label="accuracy of the tables")
    return axes


def scaling():
    axes = new_axes("Rooms with thermostats", "rooms")
    sizes = [10, 100, 1000, 10_000, 100_000]
    costs = [min(overheads.room_event(n) for _ in range(2)) for n in sizes]
    axes.plot(sizes, costs, "o-", label="hybridagg, compiled (rtol 1e-9)")
    sizes = [10, 30, 100, 300, 1000]
    matches = [rooms.compiled_match("", n, 20_000 / n) for n in sizes]
    costs = [measure(match.peer, match.reference).microseconds_per_event for match in matches]
    axes.plot(sizes, costs, "s-", label="heyoka (tuned step limit, loosest right tolerance)")
    return axes


def draw(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, plot in ("scaling.png", scaling), ("work-precision.png", work_precision):
        axes = plot()
        axes.legend()
        axes.figure.savefig(folder / name, dpi=130)
        print(folder / name, flush=True)
