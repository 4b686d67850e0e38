"""Sources, routers, delays and sinks, recognised by what their events do to a job."""

from __future__ import annotations

from dataclasses import dataclass, field

import sympy

from ...errors import NotSolvable
from ...model.contacts import PLAIN, REST, Input, Item, Part
from ...model.draws import Draw
from ...model.events import When
from ...model.queues import Removal
from ...model.symbols import New, t
from ..system import Instance, exact
from .draws import exponential_rate, extent, lowest, unwrapped
from .evaluator import Evaluator
from .givens import Givens
from .process import Process, Transition

ARRIVAL, WAIT, SERVICE = (sympy.Dummy(name, real=True) for name in ("arrival", "wait", "service"))


class Field(sympy.Symbol):
    """A field of the job, as it arrived."""


@dataclass
class Exit:
    """An event that a job passes, and its signals in terms of that job's fields and times.

    `stage` is "taken" on arrival, "lost" if turned away, "started" or "done". `share` is the
    probability of this event among those of its stage.
    """

    stage: str
    signals: dict[str, Item]
    share: sympy.Expr = 1


@dataclass(eq=False)
class NetworkNode:
    """A source has a `rate`. Jobs pass a router or a sink at once, and a delay never fills."""

    instance: Instance
    exits: list[Exit]
    contact: str | None = None
    rate: sympy.Expr = sympy.S.Zero
    service: sympy.Expr = sympy.S.Zero
    servers: sympy.Expr = sympy.oo
    capacity: sympy.Expr = sympy.oo
    counts: dict[sympy.Symbol, sympy.Expr] = field(default_factory=dict)
    """The states, in terms of `waiting` and `serving`."""
    waiting: sympy.Symbol = field(default_factory=sympy.Dummy)
    serving: sympy.Symbol = field(default_factory=sympy.Dummy)

    @property
    def name(self) -> str:
        return repr(self.instance.path or self.instance.aggregate.name)


class Trace:
    """Follows one job's values through the queues and states of an aggregate."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.entries: dict[str, Item] = {}
        self.states: dict[sympy.Symbol, sympy.Expr] = {}
        self.begun: dict[sympy.Symbol, sympy.Expr] = {}
        """What the start of the service sets, and no arrival does."""
        self.overtakes = False
        """Whether the queue that `due` looked at lets entries go in the order of their times."""

    def value(self, formula: sympy.Basic, time: sympy.Expr) -> sympy.Expr:
        formula = unwrapped(self.instance.formula(formula)).replace(New, lambda _: sympy.Dummy())
        names = {t: time} | self.states
        for x in formula.free_symbols:
            name = x.field if isinstance(x, Part) else PLAIN
            if isinstance(x, Part | Input) and x.role == "signal":
                names[x] = Field(name)
            elif isinstance(x, Part) and x.holder in self.entries:
                names[x] = read(self.entries[x.holder], name)
        return formula.xreplace(names)

    def item(self, item: Item, time: sympy.Expr) -> Item:
        return {name: self.value(x, time) for name, x in item.items()}

    def exit(self, rule: Transition, stage: str, time: sympy.Expr, share: sympy.Expr = 1) -> Exit:
        signals = {output.name: self.item(x, time) for output, x in rule.event.emit.items()}
        return Exit(stage, signals, share)

    def store(self, rule: Transition, time: sympy.Expr) -> None:
        entries = {
            change.queue.name: self.item(push.item, time)
            for change in rule.event.changes
            for push in change.pushes
        }
        self.entries |= entries

    def due(self, rule: Transition, pusher: Transition, began: sympy.Expr) -> sympy.Expr | None:
        """For how long `rule` leaves an entry that `pusher` put into a queue, or None."""
        trigger, changes = rule.event.trigger, rule.event.changes
        if not isinstance(trigger, When) or not isinstance(trigger.condition, sympy.Ge | sympy.Le):
            return None
        if len(changes) != 1 or changes[0].steps != (None,) or rule.event.only_if is not sympy.true:
            return None
        queue, condition = changes[0].queue, trigger.condition
        pushes = [x for each in pusher.event.changes if each.queue == queue for x in each.pushes]
        gap = condition.gts - condition.lts - t
        fronts = [x for x in gap.free_symbols if x.role == "front"]
        if len(pushes) != 1 or len(fronts) != 1 or fronts[0].holder != queue.name:
            return None
        time = sympy.expand(-self.value(gap, sympy.Dummy()) - began)
        key = pushes[0].key
        due = pushes[0].item.get(fronts[0].field)
        in_order = key is not None and exact(key) == exact(due) and not (gap + fronts[0]).has(Draw)
        self.overtakes = in_order or (key is None and not time.has(Draw, Field))
        return time if key is None or in_order else None


def read(item: Item, name: str) -> sympy.Expr:
    """A field of an item that may pass on the fields that it does not name."""
    return item.get(name, Field(name) if item.get(REST) == Field(REST) else sympy.Dummy())


def is_fixed(formula: sympy.Basic, givens: Givens) -> bool:
    """Whether it reads nothing but parameters, draws and the job's fields."""
    return all(x in givens.values or isinstance(x, Field) for x in formula.free_symbols)


def keeps_order(rule: Transition) -> bool:
    """Whether it only pushes and pops, always, and reads no entry but a front."""
    event = rule.event
    read = sympy.Tuple(*event.formulas(), getattr(event.trigger, "condition", sympy.true))
    removes = any(isinstance(step, Removal) for x in event.changes for step in x.steps)
    always = all(x.taken is sympy.S.One for x in event.changes)
    return always and not removes and not any(x.search for x in read.atoms(Part))


def simple_node(
    process: Process, instance: Instance, rules: list[Transition], givens: Givens
) -> NetworkNode | None:
    """A source, a router, a sink or a delay; or else None."""
    trace, kinds = Trace(instance), sorted(rule.kind for rule in rules)
    if any(rule.event.modes is not None or rule.event.late for rule in rules):
        return None
    if kinds == ["hazard"] and rules[0].guard is sympy.true and is_fixed(rules[0].timing, givens):
        return NetworkNode(instance, [trace.exit(rules[0], "done", ARRIVAL)], rate=rules[0].timing)
    contacts = {rule.contact.contact for rule in rules if rule.contact}
    if len(contacts) != 1:
        return None
    if set(kinds) == {"on"} and all(is_fixed(rule.guard, givens) for rule in rules):
        exits, left, evaluator = [], sympy.S.One, Evaluator([], givens)
        for rule in rules:
            reads = {x for item in rule.emit.values() for y in item.values() for x in y.atoms(Draw)}
            if reads & rule.guard.atoms(Draw):
                return None
            outcomes = evaluator.outcomes(evaluator.compile(rule.guard), ())
            share = sympy.factor(left * sum(chance for chance, holds in outcomes if holds))
            exits.append(trace.exit(rule, "done", ARRIVAL, share))
            left -= share
            if givens.peek(left) == 0:
                break
        return NetworkNode(instance, exits, contacts.pop())
    if kinds == ["on", "when"]:
        hold, release = sorted(rules, key=lambda rule: rule.kind)
        taken = trace.exit(hold, "taken", ARRIVAL)
        trace.store(hold, ARRIVAL)
        time = trace.due(release, hold, ARRIVAL)
        if time is None or hold.guard is not sympy.true or not trace.overtakes:
            return None
        node = NetworkNode(
            instance, [taken, trace.exit(release, "done", ARRIVAL + SERVICE)], contacts.pop()
        )
        node.service = time
        node.counts[process.formula(instance, release.event.changes[0].queue.length)] = node.serving
        return node
    return None


def check_service(node: NetworkNode, givens: Givens) -> None:
    time = node.service
    if time.free_symbols - givens.values.keys():
        raise NotSolvable(f"the time that {node.name} takes, {time}, is not drawn independently.")
    if isinstance(time, sympy.Integral):
        node.service = _flow_time(node, givens)
        return
    rate = exponential_rate(time)
    least = lowest(givens.number(time)) if rate is None else givens.sign(rate) - 1
    if least < 0:
        raise NotSolvable(f"the time that {node.name} takes, {time}, may be negative.")


def _flow_time(node: NetworkNode, givens: Givens) -> sympy.Expr:
    """The flow must rise all the way, from every start. A linear one has a formula."""
    ((y, first, level),), rate = node.service.limits, 1 / node.service.function
    low, high = extent(givens.number(first))[0], extent(givens.number(level))[1]
    slowest = extent(sympy.factor(givens.number(rate)), {y: sympy.AccumBounds(low, high)})[0]
    if not (extent(givens.number(level - first))[0] >= 0 and slowest > 0):
        raise NotSolvable(f"the flow of {node.name} is not known to take each job to its level.")
    slope, ends = rate.diff(y), [rate.xreplace({y: x}) for x in (first, level)]
    if slope.has(y) or node.service.has(Draw):
        givens.pin(node.service)
    else:
        for x in (level - first, *ends):
            givens.sign(x)
    if slope.has(y):
        return givens.pin(node.service)
    return (level - first) / rate if slope == 0 else sympy.log(ends[1] / ends[0]) / slope
