"""SBML events that race, wait and cancel each other, against the specification's own algorithm.

Counts and times are whole or halves, so the reference is exact and many events coincide.
"""

import operator
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import hybridagg as ha
from tests.sbml_text import Text

UNTIL, NAMES = 8, "abc"
RELATIONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
MOST_FIRINGS = 60
"""At one time. A model with more is taken to be endless, and another is made."""


class Event(NamedTuple):
    clauses: list
    """The trigger needs all of these `(name, relation, level)`; with `any_of`, only one."""
    any_of: bool
    jump: dict
    """By name, `(source, step)` for the value (source + step) mod 3."""
    delay: tuple | None
    priority: tuple
    """These two are `(name, constant)`, for their sum. The name "zero" is a constant too."""
    early: bool
    persistent: bool
    initially: bool

    def holds(self, z):
        truths = (RELATIONS[op](z[name], level) for name, op, level in self.clauses)
        return any(truths) if self.any_of else all(truths)

    def values(self, z):
        return {name: (z[source] + step) % 3 for name, (source, step) in self.jump.items()}


def make_event(rng, k, has_formulas):
    def clause():
        if rng.random() < 0.4:
            return "time", rng.choice(["<", ">=", ">="]), rng.randrange(0, 12) / 2
        return rng.choice(NAMES), rng.choice([*RELATIONS]), rng.randrange(1, 3)

    def term():
        return rng.choice(["zero", *NAMES])

    return Event(
        clauses=[clause() for _ in range(rng.randint(1, 2))],
        any_of=rng.random() < 0.4,
        jump={name: (term(), rng.randrange(3)) for name in rng.sample(NAMES, rng.randint(1, 2))},
        delay=(term(), rng.randrange(4) / 2) if rng.random() < 0.5 else None,
        priority=(term() if has_formulas else "zero", rng.randrange(-2, 2) + k / 16),  # no ties
        early=rng.random() < 0.5,
        persistent=rng.random() < 0.6,
        initially=rng.random() < 0.5,
    )


def reference(events, z):
    """The firings, and the state after each half unit of time. None if an instant is endless."""
    held, pending, firings, states = [each.initially for each in events], [], [], []
    for time in (k / 2 for k in range(2 * UNTIL + 1)):
        z["time"] = time
        for _ in range(MOST_FIRINGS):
            for k, event in enumerate(events):
                before, held[k] = held[k], event.holds(z)
                if held[k] and not before:
                    delay = z[event.delay[0]] + event.delay[1] if event.delay else 0
                    pending.append((k, time + delay, event.values(z)))
                if not held[k] and not event.persistent:
                    pending = [each for each in pending if each[0] != k]
            if not (due := [each for each in pending if each[1] == time]):
                break
            first = max(due, key=lambda x: z[events[x[0]].priority[0]] + events[x[0]].priority[1])
            pending.remove(first)
            k, _, values = first
            z |= values if events[k].early else events[k].values(z)
            firings.append((time, f"e{k}"))
        else:
            return None
        states.append([z[name] for name in NAMES])
    return firings, states


def as_text(events, initial):
    text = Text().parameters(**initial)
    for k, event in enumerate(events):
        clauses = (f"({name} {op} {level})" for name, op, level in event.clauses)
        text.event(
            f"e{k}",
            (" || " if event.any_of else " && ").join(clauses),
            {name: f"rem({source} + {step}, 3)" for name, (source, step) in event.jump.items()},
            *(
                pair and f"{pair[0]} + {pair[1]}".removeprefix("zero + ")
                for pair in (event.delay, event.priority)
            ),
            early=event.early,
            persistent=event.persistent,
            initialValue=event.initially,
        )
    return text


def check(seed, compiled=False):
    rng, expected = random.Random(seed), None
    while expected is None:
        has_formulas = rng.random() < 0.6
        events = [make_event(rng, k, has_formulas) for k in range(rng.choice([3, 4, 6, 12]))]
        initial = {name: rng.randrange(3) for name in NAMES} | {"zero": 0}
        expected = reference(events, dict(initial))
    with tempfile.TemporaryDirectory() as folder:
        model = ha.read_sbml(as_text(events, initial).save(Path(folder)))
    run = ha.simulate(model, UNTIL, seed=seed, compiled=compiled)
    assert [*zip(run.events["t"], run.events["event"], strict=True)] == expected[0]
    times = [k / 2 for k in range(2 * UNTIL + 1)]
    assert run.at(times, paths=[*NAMES]).to_numpy().tolist() == expected[1]
