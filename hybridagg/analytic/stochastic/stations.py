"""A first-come-first-served station, recognised by what its events do.

It has an event that admits a job, perhaps one that refuses it, one that starts a service and one
that finishes it. Whatever queues, counters and modes it keeps must follow from how many jobs wait
and how many are served, and its conditions are then checked for all such numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy

from ...model.draws import Draw, exponential
from ...model.events import After, AtRate, When
from ...model.symbols import t
from ..system import Instance
from .evaluator import LEVEL, Evaluator
from .givens import Givens
from .levels import MOST_LEVELS
from .nodes import ARRIVAL, SERVICE, WAIT, NetworkNode, Trace, is_fixed
from .process import Process, Transition


def station(
    process: Process, instance: Instance, rules: list[Transition], givens: Givens
) -> NetworkNode | None:
    arrivals = [rule for rule in rules if rule.contact]
    if not arrivals:  # it may make its own
        arrivals = [x for x in rules if x.kind == "hazard" and x.event.modes is None]
        arrivals = [x for x in arrivals if x.guard is sympy.true and is_fixed(x.timing, givens)][:1]
    starts = [
        rule for rule in rules if rule.kind == "when" and not rule.guard.has(t, *process.flows)
    ]
    others = [rule for rule in rules if rule not in arrivals + starts]
    if len({rule.contact for rule in arrivals}) != 1 or (len(starts), len(others)) != (1, 1):
        return None
    if len(arrivals) > 2 or any(x.event.late or x.guard.has(Draw) for x in rules):
        return None
    (start,), (finish,) = starts, others
    worked = start.jump.keys() | finish.jump.keys()
    admit, *refusals = sorted(arrivals, key=lambda rule: worked.isdisjoint(rule.jump))
    node = NetworkNode(instance, [], admit.contact.contact if admit.contact else None, admit.timing)
    _count(node, process, admit, start, finish, refusals)
    if not _limits(node, process, givens, arrivals, admit, start):
        return None
    flags = any(rule.jump[x].is_number for rule in rules for x in node.counts if x in rule.jump)
    if (flags and node.servers > 1) or not _follow(node, process, admit, start, finish):
        return None
    node.exits += [Trace(instance).exit(rule, "lost", ARRIVAL) for rule in refusals]
    return node


def _count(
    node: NetworkNode,
    process: Process,
    admit: Transition,
    start: Transition,
    finish: Transition,
    rest: Any,
) -> None:
    for x in admit.jump | start.jump | finish.jump:
        first, values = process.initial[x], [rule.jump.get(x, x) for rule in (admit, start, finish)]
        if x in process.flows or not first.is_number or any(x in rule.jump for rule in rest):
            continue
        a, s, f = (value - x for value in values)
        if a.is_number and s.is_number and f.is_number and a + s + f == 0:
            node.counts[x] = first + a * node.waiting + (a + s) * node.serving
        elif a == 0 and values[1].is_number and values[2] == first:
            node.counts[x] = first + (values[1] - first) * node.serving


def _test(node: NetworkNode, process: Process, evaluator: Evaluator, rule: Transition) -> Any:
    """Whether a rule applies, as a function of the numbers waiting and served; or None."""
    guard = rule.guard
    if rule.event.modes is not None:
        guard &= sympy.Or(*(sympy.Eq(process.mode(node.instance), k) for k in rule.event.modes))
    guard = guard.xreplace(node.counts)
    if guard.free_symbols - {node.waiting, node.serving} - evaluator.givens.values.keys():
        return None
    return evaluator.compile(guard)


def _limits(
    node: NetworkNode,
    process: Process,
    givens: Givens,
    arrivals: list[Transition],
    admit: Transition,
    start: Transition,
) -> bool:
    """Find the servers and the capacity, and check that the conditions say no more than that."""
    evaluator = Evaluator([node.waiting, node.serving], givens)
    starts, *takes = (_test(node, process, evaluator, rule) for rule in (start, *arrivals))
    if starts is None or None in takes:
        return False

    def taker(*z: Any) -> Transition | None:
        return next((rule for rule, test in zip(arrivals, takes, strict=True) if test(z)), None)

    def always(holds: Callable[[Any], bool], first: int) -> bool:
        evaluator.threshold = 0
        return holds(LEVEL) and all(map(holds, range(first, evaluator.threshold + 1)))

    c = next((s for s in range(MOST_LEVELS) if not starts((1, s))), 0)
    if not c or any(starts((0, s)) for s in range(c + 1)):
        return False
    if not always(lambda w: starts((w, c - 1)) and not starts((w, c)), 1):
        return False
    node.servers = c
    if all(taker(0, s) is admit for s in range(c)) and always(lambda w: taker(w, c) is admit, 0):
        return True
    full = (n for n in range(MOST_LEVELS) if taker(max(n - c, 0), min(n, c)) is not admit)
    node.capacity = limit = next(full, 0)
    node.servers = min(c, limit)
    return limit > 0 and (len(arrivals) == 1 or taker(max(limit - c, 0), min(limit, c)) is not None)


def _follow(
    node: NetworkNode, process: Process, admit: Transition, start: Transition, finish: Transition
) -> bool:
    """Follow a job through the station, for its service time and its signals."""
    trace, began = Trace(node.instance), ARRIVAL + WAIT
    for rule in (admit, start, finish):
        for change in rule.event.changes:
            if len(change.steps) != 1:
                return False
            if process.formula(node.instance, change.queue.length) not in node.counts:
                return False
    lines = [x for x in admit.event.changes if x.steps[0]]
    if lines != list(admit.event.changes) or any(x.steps[0].key is not None for x in lines):  # type: ignore[union-attr]
        return False
    kept = [x.queue for x in finish.event.changes if x.queue in [y.queue for y in lines]]
    if kept and node.servers > 1:
        return False
    node.exits.append(trace.exit(admit, "taken", ARRIVAL))
    trace.store(admit, ARRIVAL)
    node.exits.append(trace.exit(start, "started", began))
    kept_states = {}
    if node.servers == 1:
        mine = start.event.jump.keys() - admit.event.jump.keys()
        states = trace.begun = {x: trace.value(start.event.jump[x], began) for x in mine}
        others = [x for x in node.instance.aggregate.events.values() if x is not start.event]
        kept_states = {
            x: value
            for x, value in states.items()
            if not any(x in other.jump for other in others)
            and process.formula(node.instance, x) not in process.flows
        }
    trace.store(start, began)
    trace.states = kept_states
    for line in lines:
        if line.queue not in kept:
            del trace.entries[line.queue.name]  # its front is now another job
    node.service = _service(node, process, trace, start, finish, began)
    node.exits.append(trace.exit(finish, "done", began + SERVICE))
    return node.service is not None


def _service(
    node: NetworkNode,
    process: Process,
    trace: Trace,
    start: Transition,
    finish: Transition,
    began: sympy.Expr,
) -> Any:
    event, mode = finish.event, process.mode(node.instance)
    trigger, busy = event.trigger, start.event.goto
    if event.modes is not None and (mode not in node.counts or event.modes != (busy,)):
        return None
    if isinstance(trigger, AtRate):
        evaluator = Evaluator([node.waiting, node.serving], Givens(process.system.values))
        applies = _test(node, process, evaluator, finish)
        rate = finish.timing.xreplace(node.counts)
        each = rate.xreplace({node.serving: sympy.S.One})
        if applies is None or finish.guard.free_symbols & evaluator.givens.values.keys():
            return None
        if node.servers > 1 and (event.changes or sympy.expand(rate - each * node.serving) != 0):
            return None
        idle = not applies((0, 0)) or rate.xreplace({node.serving: sympy.S.Zero}) == 0
        states = [(0, s) for s in range(1, node.servers + 1)] + [(LEVEL, node.servers)]
        works = all(map(applies, states))
        works &= all(applies((w, node.servers)) for w in range(evaluator.threshold + 1))
        return exponential(each) if idle and works else None
    if isinstance(trigger, After):
        plain = event.modes is not None and event.only_if is sympy.true
        return trace.value(trigger.delay, began) if plain else None
    if finish.guard.has(*process.flows):
        return _flow_time(node.instance, trace, finish)
    time = trace.due(finish, start, began)
    return time if time is not None and (trace.overtakes or node.servers == 1) else None


def _flow_time(instance: Instance, trace: Trace, finish: Transition) -> sympy.Integral | None:
    """For one state to rise to a level from where the start puts it. One that falls is mirrored."""
    aggregate, event, trigger = instance.aggregate, finish.event, finish.event.trigger
    if not isinstance(trigger, When) or event.modes is None or event.only_if is not sympy.true:
        return None
    condition, rates = trigger.condition, aggregate.rates(event.modes[0])
    moving = condition.free_symbols & rates.keys() & trace.begun.keys()
    if len(moving) != 1 or not hasattr(condition, "gts") or aggregate.noise(event.modes[0]):
        return None
    (x,), gap, y = moving, condition.gts - condition.lts, sympy.Dummy(real=True)
    slope = gap.diff(x)
    if not slope.is_number:
        return None
    rate = slope * trace.value(rates[x], sympy.Dummy()).xreplace({x: y / slope})
    first = slope * trace.begun[x]
    return sympy.Integral(
        1 / rate, (y, first, trace.value(sympy.expand(slope * x - gap), sympy.Dummy()))
    )
