"""What a call, a large model, a record and a replication cost beyond their events."""

from functools import partial

import hybridagg as ha

from ..contenders import simulate
from ..harness import Figure, best_time, clock, require
from . import ball, neuron, pdmp, queue, rooms


def second_call():
    model = ball.model(0.999)
    for way, compiled in ("default", "auto"), ("compiled", True):
        _, seconds = best_time(partial(simulate, model, 0.1, compiled=compiled))
        yield Figure(f"a second simulate, {way}, ms", 1e3 * seconds, target=0.5)


def room_event(n):
    """The µs for each of about a million switches, after the start."""
    until = 2e6 / n
    simulation = ha.Simulation(rooms.model(n), compiled=True, record=False, progress=False)
    simulation.advance(until / 10)
    _, seconds = clock(simulation.advance, until)
    before, after = rooms.answer(n, until / 10).events, rooms.answer(n, until).events
    require(simulation.state["meter.count"] == after, f"{n} rooms miscount their switches")
    return 1e6 * seconds / (after - before)


def size():
    small, large = (min(room_event(n) for _ in range(2)) for n in (100, 100_000))
    label = f"rooms per event: {large:.3g} µs at N = 100,000 over {small:.3g} µs at N = 100"
    yield Figure(label, large / small, target=3)


def recording():
    for name, model, until in [
        ("ball", ball.model(0.99998), ball.problem(0.99998, 100_000)[0]),
        ("neuron", neuron.model(), neuron.UNTIL),
        ("rooms-1000", rooms.model(1000), rooms.UNTIL),
        ("queue", queue.model(), queue.UNTIL),
    ]:
        for way, compiled, end in ("compiled", True, until), ("default", "auto", until / 50):
            call = partial(simulate, model, end, compiled=compiled)
            bare, without = best_time(call)
            full, with_record = best_time(partial(call, record=True))
            require(len(full.events) >= bare.n_events == full.n_events, f"{name} loses events")
            label = f"{name}, {way}: {1e3 * with_record:,.1f} ms over {1e3 * without:,.1f} ms"
            yield Figure(f"record=True over False, {label}", with_record / without, target=2)


def replication():
    replicate = partial(ha.replicate, pdmp.model(), seed=1, compiled=True, progress=False)
    # These end before their first event, nearly all, so that all of their time is overhead.
    _, seconds = best_time(partial(replicate, 20_000, 0.01))
    yield Figure("replicate, µs of overhead for each", 1e6 * seconds / 20_000, target=20)
