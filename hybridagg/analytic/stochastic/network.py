"""Open networks of stations: the traffic equations, and Jackson's theorem."""

from __future__ import annotations

from typing import Any, NamedTuple

import sympy

from ...errors import NotSolvable
from ...model.contacts import Item, OutputField
from ...model.draws import Draw
from ...model.probes import OWN
from ...model.sympy_internals import strongly_connected_components
from ..system import Instance
from .draws import expectation
from .formulas import StationLaw
from .givens import Givens
from .methods import Answer
from .nodes import (
    ARRIVAL,
    SERVICE,
    WAIT,
    Exit,
    Field,
    NetworkNode,
    check_service,
    keeps_order,
    read,
    simple_node,
)
from .odes import solved
from .process import Process
from .stations import station


class JobFlow(NamedTuple):
    source: NetworkNode
    exit: Exit
    item: Item
    target: NetworkNode
    delay: sympy.Expr


class Network:
    def __init__(self, process: Process) -> None:
        self.givens = givens = Givens(process.system.values)
        self.nodes: dict[Instance, NetworkNode] = {}
        for each in process.system.instances:
            rules = [rule for rule in process.rules if rule.instance is each]
            given, node = (process, each, rules, givens), None
            if all(map(keeps_order, rules)):
                node = simple_node(*given) or station(*given)
            if not node:
                name = each.path or each.aggregate.name
                raise NotSolvable(f"{name!r} is no Poisson source, station, router, delay or sink.")
            self.nodes[each] = node
        self._links = [
            link for node in self.nodes.values() for link in self._links_from(node, process)
        ]
        self.rates: dict[NetworkNode, sympy.Expr] = {}
        self.laws: dict[NetworkNode, StationLaw] = {}
        self._spoilers: dict[NetworkNode, NetworkNode | None] = {}
        """The station upstream of a node, if any, after which jobs are no Poisson stream."""
        ends = [(link.target, link.source) for link in self._links]
        self._groups = strongly_connected_components((list(self.nodes.values()), ends))
        for group in self._groups:
            self._solve(group)

    def mean(self, formula: sympy.Expr) -> Answer:
        for node in self.nodes.values():
            formula = formula.xreplace(node.counts)
        for symbol in formula.free_symbols - self.givens.values.keys():
            if not isinstance(symbol, sympy.Dummy):
                raise NotSolvable(f"{symbol} does not follow from the numbers of jobs.")
        total, laws = sympy.S.Zero, self.laws.items()
        for term in sympy.Add.make_args(sympy.expand(formula, deep=False, power_base=False)):
            involved = [law for node, law in laws if term.has(node.waiting, node.serving)]
            if len(involved) > 1 and not all(law.reversible for law in involved):
                raise NotSolvable("these stations are not known to be independent.")
            for law in involved:
                term = law.mean(term)
            total += term
        return total, self.givens

    def signals(self, instance: Instance, what: OutputField, power: int) -> Answer:
        """How fast the sum of a power of an output's values grows."""
        node, total = self.nodes[instance], sympy.S.Zero
        for each in node.exits:
            if what.output.name in each.signals:
                value = each.signals[what.output.name][what.field] ** power if power else 1
                total += self._rate(node, each) * self._average(node, each, sympy.expand(value))
        return total, self.givens

    def _links_from(self, node: NetworkNode, process: Process) -> list[JobFlow]:
        links = [
            JobFlow(
                node,
                each,
                each.signals[source.contact] | attach,
                self.nodes[target.instance],
                delay,
            )
            for source, target, delay, attach in process.system.channels
            if source.instance is node.instance and target.instance is not None
            if OWN not in target.instance.aggregate.measures  # a probe only listens
            if target.contact == self.nodes[target.instance].contact
            for each in node.exits
            if source.contact in each.signals
        ]
        exits = [id(link.exit) for link in links]
        if len(set(exits)) < len(exits) or any(x.exit.stage in ("taken", "started") for x in links):
            raise NotSolvable(f"{node.name} sends more than one signal for a job.")
        return links

    def _rate(self, node: NetworkNode, exit: Exit, arrivals: Any = None) -> sympy.Expr:
        loss = self.laws[node].loss if node in self.laws else 0
        arrivals = self.rates[node] if arrivals is None else arrivals
        return arrivals * exit.share * (loss if exit.stage == "lost" else 1 - loss)

    def _balance(
        self, group: list[NetworkNode], inflow: list[Any], backward: bool = False
    ) -> dict[NetworkNode, sympy.Expr]:
        """Solve for something that jobs carry round a group of nodes, or have ahead of them."""
        matrix = sympy.eye(len(group))
        for link in self._links:
            if link.source in group and link.target in group:
                place = group.index(link.target), group.index(link.source)
                matrix[place[::-1] if backward else place] -= self._rate(link.source, link.exit, 1)
        if matrix == sympy.eye(1):
            return {group[0]: sympy.factor(inflow[0])}
        if self.givens.number(matrix.as_immutable()).det() == 0:
            raise NotSolvable(f"jobs never leave the loop through {group[0].name}: it is unstable.")
        return dict(zip(group, solved(matrix, sympy.Matrix(inflow)), strict=True))

    def _solve(self, group: list[NetworkNode]) -> None:
        into = [link for link in self._links if link.target in group]
        entering = [link for link in into if link.source not in group]
        inflow = [
            node.rate + sum(self._rate(x.source, x.exit) for x in entering if x.target is node)
            for node in group
        ]
        self.rates |= self._balance(group, inflow)
        spoiler = next(filter(None, (self._spoilers[x.source] for x in entering)), None)
        for node in group:
            self.givens.sign(node.rate)
            if not node.counts:
                continue
            if spoiler:
                raise NotSolvable(
                    f"the jobs from {spoiler.name} reach {node.name} in no Poisson stream."
                )
            feeds = [link for link in into if link.target is node]
            if len(feeds) == 1 and feeds[0].source.contact is None and not feeds[0].source.counts:
                fields = node.service.atoms(Field)
                node.service = node.service.xreplace(
                    {x: read(feeds[0].item, x.name) for x in fields}
                )
            check_service(node, self.givens)
            self.laws[node] = StationLaw(node, self.rates[node], self.givens)
            if not self.laws[node].reversible:
                if len(entering) < len(into):
                    raise NotSolvable(f"{node.name} is in a loop, and is no M/M/c station.")
                spoiler = node
        self._spoilers |= dict.fromkeys(group, spoiler)

    def _average(self, node: NetworkNode, exit: Exit, value: sympy.Expr) -> sympy.Expr:
        """Over the jobs that take an exit, of a formula in their times and fields."""
        ages = {}  # they stay hidden, since expanding them takes for ever
        for field in value.atoms(Field):
            if value.diff(field).free_symbols - self.givens.values.keys():
                raise NotSolvable(
                    "of the times that jobs spend in a network, only the mean is known."
                )
            ages[age := sympy.Dummy()] = self._age(node, field.name)
            value = sympy.expand(value.xreplace({field: ARRIVAL - age}))
        unknown = value.xreplace(ages).free_symbols - self.givens.values.keys() - {WAIT, SERVICE}
        if unknown or not value.is_polynomial(WAIT, SERVICE):
            raise NotSolvable(f"the values that {node.name} sends are not known.")
        if value.atoms(Draw) & node.service.atoms(Draw) and value.has(SERVICE):
            raise NotSolvable(f"the values that {node.name} sends are not known.")
        if node not in self.laws:
            return expectation(value).xreplace(ages)
        law, terms = self.laws[node], sympy.Poly(value, WAIT, SERVICE).terms()
        total = sympy.Add(*(expectation(c) * law.wait(i) * law.service(j) for (i, j), c in terms))
        return total.xreplace(ages)

    def _upstream(self, node: NetworkNode) -> list[JobFlow]:
        """The links on any way to a node."""
        nodes = [node]
        for each in nodes:
            nodes += {x.source for x in self._links if x.target is each} - set(nodes)
        return [link for link in self._links if link.target in nodes]

    def _stay(self, link: JobFlow) -> sympy.Expr:
        """The mean time from a job's arrival at the link's source to that at its target."""
        law = self.laws.get(link.source)
        return link.delay + (
            law.wait(1) + law.service(1) if law and link.exit.stage == "done" else 0
        )

    def _age(self, node: NetworkNode, name: str) -> sympy.Expr:
        """The mean time since a field was stamped with the time, among the jobs that arrive.

        It is a sum of stays, each weighted by how often it leads here. Those weights are solved
        for, since they are far shorter formulas than the ages.
        """
        links = self._upstream(node)
        for source, _, item, target, _ in links:
            if read(item, name) != (ARRIVAL if source.contact is None else Field(name)):
                raise NotSolvable(f"{source.name} does not pass on {name!r} as a time of birth.")
            # Whether a job finds room is not independent of how long it spent at a station before.
            if target.capacity is not sympy.oo and any(
                self._stay(x) != 0 for x in self._upstream(target)
            ):
                raise NotSolvable(f"the age of the jobs that {target.name} admits is not known.")
        visits: dict[NetworkNode, sympy.Expr] = {}
        for group in reversed(self._groups):
            onward = {each: sympy.Integer(int(each is node)) for each in group}
            for x in links:
                if x.source in group and x.target not in group:
                    onward[x.source] += self._rate(x.source, x.exit, visits[x.target])
            if any(x.target in group for x in links):
                visits |= self._balance(group, list(onward.values()), backward=True)
        weights: dict[sympy.Expr, sympy.Expr] = {}
        for x in links:
            if (stay := self._stay(x)) != 0:
                weights[stay] = (
                    weights.get(stay, 0) + self._rate(x.source, x.exit) * visits[x.target]
                )
        return sympy.Add(
            *(sympy.factor(w / self.rates[node]) * stay for stay, w in weights.items())
        )
