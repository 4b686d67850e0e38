"""The graph of the discrete states that a model can reach."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy

from ...errors import NotSolvable
from .cone import Cone
from .instants import Instants, ReadyTransition, State

Edge = tuple[int, Any, State]
"""The number of the target, a rate or a probability, and the free states after the jump."""
SMALL, LARGE = 150, 100_000
"""The most states of a chain: with formulas, and with numbers."""
NEGLIGIBLE = 1e-10
LONGEST = {False: 20, True: 400}
"""Of a queue: with formulas, and with numbers."""


class TooMany(NotSolvable):
    """`last` is the state at which the search was given up."""

    last: State


class Chain:
    """`edges` are rates. If the chain steps on a clock, they are probabilities over `period`.

    `resets` are the times of `at`, in order, each with its own edges. States that `keep` refuses
    are left out, with the edges to them.

    A `lazy` chain explores only what `grow` finds likely. Each state that is still `open` leads
    back to the one from which it was found.
    """

    def __init__(
        self,
        instants: Instants,
        most: int,
        keep: Callable[[State, State], bool] | None = None,
        lazy: bool = False,
    ) -> None:
        self.instants, self._most, self._keep = instants, most, keep
        self.states: list[State] = []
        self._numbers: dict[State, int] = {}
        self.open: set[int] = set()
        self.edges: list[list[Edge]] = []
        self.period, self.first_tick = _clock(instants)
        self._times = _times(instants)
        self.resets: list[tuple[sympy.Expr, list[list[Edge]]]] = [(x, []) for x, _ in self._times]
        if lazy and self.resets:
            raise NotSolvable(f"{instants.ats[0].rule.path!r} is timed, in a chain without end.")
        self.start = self._edges((), instants.starts())
        self._explore(range(len(self.states)), 5 if lazy else most + 1)

    def _explore(self, layer: Iterable[int], depth: int) -> None:
        for _ in range(depth):
            known = len(self.states)
            for i in layer:
                state = self.states[i]
                self.open.remove(i)
                self.edges[i] = self._edges(state, leaving(self.instants, state))
                for (_, due), (_, edges) in zip(self._times, self.resets, strict=True):
                    edges.append(self._edges(state, self.instants.jumps(state, due)))
            if not (layer := range(known, len(self.states))):
                return

    def grow(self, chances: Callable[[], Mapping[int, float]]) -> Mapping[int, float]:
        """Until the `chances` of all open states are negligible. One that is not given is not."""
        found = chances()
        while likely := sorted(i for i in self.open if found.get(i, 1) > NEGLIGIBLE):
            self._explore(likely, 1 + len(self.states) // (12 * len(self.open)))
            found = chances()
        return found

    def closed_class(self) -> list[int]:
        """The states that the chain stays among in the long run."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        pairs = [(i, j) for i, edges in enumerate(self.edges) for j, _, _ in edges]
        size = len(self.states)
        ends = ([i for i, _ in pairs], [j for _, j in pairs])
        graph = csr_array(([1.0] * len(pairs), ends), shape=(size, size))
        labels = connected_components(graph, connection="strong")[1].tolist()
        closed = set(labels) - {labels[i] for i, j in pairs if labels[i] != labels[j]}
        if len(closed) > 1:
            raise NotSolvable(
                f"the chain is reducible: it ends in one of {len(closed)} closed classes of "
                "states, so the long run depends on chance. Use transient()."
            )
        return [i for i, label in enumerate(labels) if label in closed]

    def _edges(self, origin: State, outcomes: Iterable[tuple[Any, State]]) -> list[Edge]:
        edges, size = [], len(self.instants.discrete)
        for weight, after in outcomes:
            state = after[:size]
            number = self._numbers.get(state)
            if self._keep and not self._keep(origin, state):
                continue
            if number is None:
                number = self._numbers[state] = len(self.states)
                self.states.append(state)
                self.open.add(number)
                self.edges.append([(self._numbers.get(origin, number), weight, after[size:])])
                self._check_size(state)
            edges.append((number, weight, after[size:]))
        return edges

    def _check_size(self, state: State) -> None:
        longest = LONGEST[self.instants.evaluator.numeric]
        slots, queues = self.instants.evaluator.slots, self.instants.cone.columns
        full = [x.name for x in queues if len(state[slots[x]]) > longest]
        if full:
            error = TooMany(
                f"{full[0][:-1]!r} grows beyond {longest:,} entries, so it may be unstable."
            )
        elif len(self.states) > self._most:
            listed = ", ".join(x.name for x in self.instants.discrete if "*" not in x.name)
            error = TooMany(f"the chain of {listed} has more than {self._most:,} states.")
        else:
            return
        error.last = state
        raise error


def small_or_lazy(
    cone: Cone,
    discrete: set[sympy.Symbol],
    most: int = LARGE,
    keep: Callable[[State, State], bool] | None = None,
    traces: bool = False,
) -> Chain:
    """With formulas for its rates if it is small, and else with numbers."""
    try:
        return Chain(Instants(cone, discrete, False, traces), SMALL, keep)
    except TooMany:
        return Chain(Instants(cone, discrete, True, traces), most, keep, lazy=True)


def leaving(instants: Instants, state: State) -> Iterable[tuple[Any, State]]:
    """Where a state leads, and at what rates. A tick counts as a rate of one in each period."""
    if not instants.ticks:
        return instants.moves(state)
    period = instants.evaluator.compile(1 / instants.ticks[0].rule.timing[0])(())
    return ((chance * period, after) for chance, after in instants.jumps(state, instants.ticks))


def _clock(instants: Instants) -> tuple[Any, Any]:
    if not instants.ticks:
        return None, None
    first, givens = instants.ticks[0].rule, instants.givens
    flows = any(x in instants.cone.process.flows for x in instants.free)
    if instants.hazards or instants.ats or flows or instants.cone.clocks:
        raise NotSolvable(
            f"{first.path!r} ticks on a clock, while other things change between its ticks."
        )
    for step in instants.ticks:
        if any(givens.sign(a - b) for a, b in zip(step.rule.timing, first.timing, strict=True)):
            raise NotSolvable(f"{first.path!r} and {step.rule.path!r} tick on different clocks.")
    period, start = first.timing
    if givens.sign(period) <= 0 or givens.sign(start) < 0:
        raise NotSolvable(f"the period or the start of {first.path!r} is not positive.")
    return period, start if givens.sign(start) else period


def _times(instants: Instants) -> list[tuple[sympy.Expr, list[ReadyTransition]]]:
    givens = instants.givens
    times = {givens.number(x): x for step in instants.ats for x in step.rule.timing}
    return [
        (time, [step for step in instants.ats if instants.is_due(step, time)])
        for _, time in sorted(times.items())
        if givens.sign(time) > 0
    ]
