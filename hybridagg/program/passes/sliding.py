"""Filippov's sliding: where the flow on neither side leaves a surface, the state stays on it.

It then moves with that blend of the two flows which runs along the surface. The upper side's share
in the blend is the surface's weight. Surfaces that act on each other form a group, whose weights
solve one linear system, as the forces of dry friction between stacked blocks do.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection

import sympy

from ...model.symbols import ModelSymbol, t
from ...model.sympy_internals import Boolean, strongly_connected_components
from ..algebra.pulses import TINY
from ..form.actions import Fail, Release, Switched
from ..form.form import FIRST, Form, Rule
from ..form.leaves import Came, Either, Grazed, GuardOf, OnBoundary, Side
from ..form.linear import Pivot, Unknown, linear_system
from ..form.operations import Clip, Share, Whole
from ..form.parts import by_text, find, replaced
from ..form.primitives import Brink
from ..form.zeros import multiple
from .precision import ANALYTIC
from .shapes import are_equal, is_open_pole, linear_parts, on_surface, vanishes_with
from .surfaces import Surface, Surfaces
from .twins import hidden_twins, join_twins


def add_sliding(form: Form, surfaces: Surfaces) -> None:
    sticky, plain = _jumping(form, surfaces)
    if not sticky:
        return
    join_twins(form, surfaces, sticky, plain)
    speeds = {each: _speed(form, each.residual) for each in sticky}
    sliding = _Sliding(form, surfaces)
    drivers = {
        each: [
            other
            for other in surfaces.read_by(speed)
            if other in speeds and each.shape != other.shape
        ]
        for each, speed in speeds.items()
    }
    edges = [(each, other) for each, found in drivers.items() for other in found]
    # Drivers come first: a buffer slides with the blend of the one that feeds it.
    for group in strongly_connected_components((list(speeds), edges)):
        members = sorted(group, key=lambda each: (not _pinned(form, each), each.selector.name))
        sliding.add_group(
            {each: sliding.blend(speeds[each], set(drivers[each]) - set(group)) for each in members}
        )
    for surface, is_met in hidden_twins(form, sticky, sticky + plain).items():
        sliding.forbid_blend(surface, is_met)
    for state, rate in form.rates.items():
        # A state that is itself the surface stays there exactly, and not just within rounding.
        pins = sliding.pins[state]
        exact = {each for each in pins if each not in sliding.solved}
        blended = sliding.blend(
            rate, {each for each in surfaces.read_by(rate) if each in speeds} - exact
        )
        form.rates[state] = sympy.Piecewise((0, sympy.Or(*pins.values())), (blended, True))


def _speed(form: Form, residual: sympy.Expr) -> sympy.Expr:
    """Across its surface. Of a slope that may cancel, as 1 - cos(u) does, only the sign is kept.

    With that as a factor, the speed might never seem to differ from 0.
    """
    slopes = {x: residual.diff(x) for x in by_text(form.moving_in(residual))}
    first = next(iter(slopes.values()))
    if first.is_Add and any(map(form.moves, first.atoms(*ANALYTIC))):
        ratios = {x: multiple(slope, first) for x, slope in slopes.items()}
        if None not in ratios.values():
            return sympy.sign(first) * form.derivative(sum(k * x for x, k in ratios.items()))
    return form.derivative(residual)


def _jumping(form: Form, surfaces: Surfaces) -> tuple[list[Surface], list[Surface]]:
    """The surfaces that can hold the state, and the others that are no mere kinks of the flow."""
    varying = {t, *form.rates, *(each.selector for each in surfaces.all.values())}
    parts = defaultdict(list)
    for rate in [rate for state, rate in form.rates.items() if state.role != "internal"]:
        for part in linear_parts(surfaces.plain(rate), varying):
            for surface in surfaces.read_by(part):
                parts[surface].append(part)
    sticky, plain = [], []
    for each in surfaces.all.values():
        is_kink = not each.jumps or _is_kink(form, surfaces, each, parts[each])
        if not is_kink and each.selector in form.derivative(each.residual).free_symbols:
            sticky.append(each)
            continue
        each.rule.actions.append(Switched(GuardOf(each.residual), is_kink))
        if not is_kink:
            plain.append(each)
    return sticky, plain


def _is_kink(form: Form, surfaces: Surfaces, surface: Surface, parts: list[sympy.Expr]) -> bool:
    """Whether each part of the flow is certain to be continuous across the surface."""

    def is_continuous(part: sympy.Expr) -> bool:
        for place in on_surface(form, surface.residual):
            others = {x.selector: sympy.sign(place(x.residual)) for x in surfaces.read_by(part)}
            known = {cell: side for cell, side in others.items() if side in (-1, 1)}
            on, *beside = (place(part.xreplace(known | surface.taking(k))) for k in (0, -1, 1))
            if all(are_equal(on, each) for each in beside):
                return True
        return False

    return bool(parts) and all(map(is_continuous, dict.fromkeys(parts)))


class _Sliding:
    def __init__(self, form: Form, surfaces: Surfaces) -> None:
        self.form, self.surfaces = form, surfaces
        self.weights: dict[Surface, sympy.Expr] = {}
        self.gaps: dict[Surface, sympy.Expr] = {}
        """By how much the speed across it is greater above than below."""
        self.pins: dict[ModelSymbol, dict[Surface, Boolean]] = defaultdict(dict)
        """When each surface holds that state still."""
        self.solved: set[Surface] = set()
        """Those whose weights come from a linear system."""
        self.rivals: dict[Surface, Collection[Surface]] = {}
        """The groups in which only one surface at a time may hold the state."""
        self.corners: dict[Surface, list[tuple[Boolean, Boolean]]] = {}
        """Those pairs of them in which both may. For below a surface and above it: whether the
        other still holds the state there, and whether the state would leave both."""

    def blend(self, expr: sympy.Expr, among: Collection[Surface]) -> sympy.Expr:
        return self._weighted(self._blend(expr, among))

    def _weighted(self, expr: sympy.Expr) -> sympy.Expr:
        """Weights go in last, so that taking one side of a surface does not alter another's."""
        values: dict[ModelSymbol, sympy.Expr] = {}
        for each in self.surfaces.read_by(expr):
            if each in self.weights:
                weight, idle = _stand_ins(each)
                values |= {weight: self.weights[each], idle: Share(0, self.gaps[each])}
        return replaced(expr, values)

    def _blend(self, expr: sympy.Expr, among: Collection[Surface]) -> sympy.Expr:
        """Blends nest, and so multiply, only for surfaces that can hold the state together."""
        used = [each for each in self.surfaces.read_by(expr) if each in among]
        if len(used) > 1:
            parts = list(linear_parts(expr, {each.selector for each in used}))
            if parts != [expr]:
                return expr.xreplace({part: self._blend(part, among) for part in parts})
        result = expr
        for k, surface in enumerate(used):
            beside = [
                each
                for each in used[:k]
                if each not in self.rivals.get(surface, ()) and each.shape != surface.shape
            ]
            inner = result if len(beside) == k else self._blend(expr, beside)
            below, above = self._sides(inner, surface)
            # Where neither side moves across the surface, the formula counts as written.
            written = replaced(inner, {surface.selector: sympy.S.Zero})
            weight, idle = _stand_ins(surface)
            blended = below + weight * (above - below) + idle * (2 * written - above - below)
            result = sympy.Piecewise((blended, _rests(surface)), (result, True))
        return result

    def _sides(self, expr: sympy.Expr, surface: Surface) -> list[sympy.Expr]:
        """Its limits on the surface, from below and above.

        A root of the residual is 0 there, and a pole is huge, so that it still has a direction.
        """
        huge: dict[int, dict[sympy.Basic, sympy.Basic]] = {-1: {}, 1: {}}
        for pole, side in itertools.product(find(expr, is_open_pole), huge):
            base = self.surfaces.plain(pole.base.xreplace(surface.taking(side)))
            if ratio := multiple(base.replace(Clip, sympy.Id), surface.residual):
                huge[side][pole] = sympy.sign(side * ratio) ** int(pole.exp) / TINY**0.5
        roots = [
            root
            for root in find(expr, _is_clip)
            for base in [self.surfaces.plain(root.args[0].xreplace(surface.taking(1)))]
            if vanishes_with(self.form, base, surface.residual)
        ]
        zeros = dict.fromkeys(roots, sympy.S.Zero)
        # A weight may be read away from its surface, where the root of one side has no value.
        clips = {each: Clip(each.args[0]) for each in find(expr, _is_brink)}
        return [
            replaced(replaced(expr, zeros | poles | clips), {surface.selector: sympy.Integer(side)})
            for side, poles in huge.items()
        ]

    def add_group(self, speeds: dict[Surface, sympy.Expr]) -> None:
        """The speeds are blended already for all surfaces that act on the group from outside."""
        for surface, speed in speeds.items():
            _stop_on_arrival(self.form, surface, speed)
            if not surface.may_blend:
                self._forbid(surface, _rests(surface))
        if len(speeds) > 1:
            cells = {each.selector for each in speeds}
            parts = {each: set(linear_parts(speed, cells)) for each, speed in speeds.items()}
            if all(len(part.free_symbols & cells) == 1 for x in parts.values() for part in x):
                self._solve_together(speeds, parts)
                return
            self.rivals |= dict.fromkeys(speeds, speeds)
            count = sympy.Add(*(Either(_rests(each), 1, 0) for each in speeds))
            is_lost = self._add_corner(speeds) if self._is_corner(speeds) else sympy.true
            self._forbid(next(iter(speeds)), count > 1, is_lost)
        for surface, speed in speeds.items():
            below, above = self._sides(speed, surface)
            self.weights[surface], self.gaps[surface] = Share(below, below - above), above - below
            # A switch of size 0 does not hold the neighbouring runs, which derivatives follow.
            size = self._slopes(speed, {*linear_parts(speed, {surface.selector})}, {surface: 0})[0]
            is_felt = self.form.moves(size) or sympy.Ne(Whole(_unfoldable(size)), 0)
            self._pin(surface, _rests(surface) & is_felt)
        for surface, speed in speeds.items():
            rivals = {each for each in speeds if each.shape != surface.shape}
            own = self.blend(speed, rivals)
            self._release(surface, *self._departure(surface, own), own)

    def _is_corner(self, group: Collection[Surface]) -> bool:
        """Whether two surfaces hold a state each, and nothing else depends on their weights."""
        held = {_pinned(self.form, each) for each in group} - {None}
        rates = [rate for state, rate in self.form.rates.items() if state not in held]
        others = [x.residual for x in self.surfaces.all.values() if x.jumps and x not in group]
        is_read = any(each in group for each in self.surfaces.read_by(sympy.Tuple(*rates)))
        return len(group) == len(held) == 2 and not (is_read or sympy.Tuple(*others).has(*held))

    def _add_corner(self, speeds: dict[Surface, sympy.Expr]) -> Boolean:
        """Returns when none of the four arms holds the state, which may then spiral out."""
        is_loose = []
        for surface, other in itertools.permutations(speeds):
            self.corners[surface] = []
            own, its = (self._sides(speeds[each], surface) for each in (surface, other))
            for way, across, along in zip((-1, 1), own, its, strict=True):
                below, above = map(Side, self._sides(along, other))
                escapes = [_rests(other) & (below < 0), _rests(other) & (above > 0)]
                away = (way * Side(each) > 0 for each in self._sides(across, other))
                is_loose.append(sympy.Or(*escapes))
                self.corners[surface].append(
                    (~escapes[0] & ~escapes[1], sympy.Or(*map(sympy.And, escapes, away)))
                )
        return sympy.And(*is_loose)

    def _solve_together(
        self, speeds: dict[Surface, sympy.Expr], parts: dict[Surface, set[sympy.Expr]]
    ) -> None:
        """A weight that reaches 0 or 1 is held there, and the motion shows if the state leaves.

        It need not: with more surfaces than freedoms, the others may take up the load.
        """
        form, numbers = self.form, {each: k for k, each in enumerate(speeds)}
        first, held, pivots = (
            next(iter(speeds)),
            *({x: form.cell(k) for x in speeds} for k in (0, 1)),
        )
        entries = {each: self._slopes(speeds[each], parts[each], numbers) for each in speeds}
        free = {each: _rests(each) & sympy.Eq(held[each], 0) for each in speeds}
        for each, k in numbers.items():
            form.selectors.pop(each.selector, None)  # one formula serves all their combinations
            each.rule.jump[held[each]] = sympy.S.Zero
            self.weights[each], self.gaps[each] = (1 + held[each]) / 2, entries[each][k]
        solving = {each: free[each] & sympy.Ne(pivots[each], 0) for each in speeds}
        system = linear_system(
            (solving[x], -self.blend(speeds[x], speeds), entries[x]) for x in speeds
        )
        for each, k in numbers.items():
            self.weights[each] += Unknown(k, system)
            self._pin(each, solving[each])
        self.solved.update(speeds)

        matrix = linear_system((free[each], sympy.S.Zero, entries[each]) for each in speeds)
        survey = first.rule.internal(jump={pivots[x]: Pivot(k, matrix) for x, k in numbers.items()})
        change = sympy.Add(*((cell - new) ** 2 for cell, new in survey.jump.items()))
        survey.condition = sympy.Ne(change, 0, evaluate=False)
        form.rules.insert(0, survey)
        repels = sympy.Or(*(cell < 0 for cell in pivots.values()))
        self._forbid(first, repels)

        for each in speeds:
            pushed_back = _rests(each) & (Side(each.residual) * held[each] < 0)
            form.rules.append(
                each.rule.internal(urgent=pushed_back, jump={held[each]: sympy.S.Zero})
            )
        for each in speeds:
            side = Side(each.residual)
            self._release(each, ~solving[each] & sympy.Ne(side, 0), side, sympy.S.Zero)
        for each, speed in speeds.items():
            leaves, way = self._departure(each, self._blend(speed, speeds.keys() - {each}))
            jump = {held[each]: Either(repels, -way, way)}
            form.rules.append(each.rule.internal(urgent=free[each] & leaves, jump=jump))

    def _slopes(
        self, speed: sympy.Expr, parts: set[sympy.Expr], numbers: dict[Surface, int]
    ) -> dict[int, sympy.Expr]:
        """Of a speed, by the weight of each surface in its group."""
        slopes, weight = {}, sympy.Dummy(real=True)
        for surface in [each for each in self.surfaces.read_by(speed) if each in numbers]:
            sides = {x: self._sides(x, surface) for x in parts if x.has(surface.selector)}
            scaled = {part: weight * (above - below) for part, (below, above) in sides.items()}
            slopes[numbers[surface]] = speed.xreplace(scaled).diff(weight)
        return slopes

    def _departure(self, surface: Surface, speed: sympy.Expr) -> tuple[Boolean, sympy.Expr]:
        """When a state on the surface is not pushed back from both sides, and which way it goes."""
        below, above = map(self._weighted, self._sides(speed, surface))
        up, down = Side(above) > 0, Side(below) < 0
        if surface in self.corners:
            ways = zip((down, up), self.corners[surface], strict=True)
            down, up = ((blend & is_held) | escapes for blend, (is_held, escapes) in ways)
        if self.gaps[surface].is_negative and surface not in self.rivals:
            return up | down, Either(up, 1, -1)
        # Where neither side pushes toward the surface, the formula's own value on it decides.
        pushed = (Side(above) < 0) | (Side(below) > 0)
        as_written = Side(self._weighted(replaced(speed, surface.taking(0))))
        way = Either(up & down, as_written, Either(up, 1, -1))
        return (up | down) & (pushed | sympy.Ne(as_written, 0)), way

    def _release(
        self, surface: Surface, leaves: Boolean, way: sympy.Expr, speed: sympy.Expr
    ) -> None:
        rule = surface.rule.internal(urgent=_rests(surface) & leaves, jump={surface.selector: way})
        rule.actions = [Release(GuardOf(surface.residual), surface.selector, speed)]
        self.form.rules.append(rule)  # after every selector that the speeds read

    def _pin(self, surface: Surface, when: Boolean) -> None:
        if state := _pinned(self.form, surface):
            self.pins[state][surface] = when

    def forbid_blend(self, surface: Surface, when: Boolean) -> None:
        """A state that rests with the flow of one side, or of neither, needs no blend."""
        weight, gap = self.weights[surface], self._weighted(self.gaps[surface])
        is_mixed = _rests(surface) & (Side(gap * weight * (1 - weight)) < 0)
        self._forbid(surface, _rests(surface) & when, is_mixed, "HIDDEN_TWIN")

    def _forbid(
        self,
        surface: Surface,
        condition: Boolean,
        urgent: Boolean = sympy.true,
        cause: str = "COUPLED_SLIDING",
    ) -> None:
        fault: Rule = surface.rule.internal(condition=condition, actions=[Fail(cause)])
        fault.urgent, fault.priority = urgent, -FIRST
        self.form.rules.append(fault)


def _stop_on_arrival(form: Form, surface: Surface, speed: sympy.Expr) -> None:
    """Every arrival stops on the surface, and leaves it at once unless both sides push back."""
    selector, guard, side = surface.selector, GuardOf(surface.residual), Side(surface.residual)
    is_on, touched = sympy.Eq(OnBoundary(guard), 1), sympy.Ne(Came(guard), 0)
    if not form.is_affine(surface.residual) and not speed.has(Clip):
        # It may have no other side, as 1 - cos(x) has not. Only a root lets the state stop anyway.
        touched &= sympy.Eq(Grazed(guard), 0)
    is_wrong = (sympy.Ne(selector, side, evaluate=False) | touched) & ~(
        sympy.Eq(selector, 0) & is_on
    )
    surface.rule.urgent = surface.relevant & is_wrong
    surface.rule.jump = {selector: Either(is_on, 0, side)}


def _stand_ins(surface: Surface) -> tuple[ModelSymbol, ...]:
    """For its weight, and for a number that is a half where the weight has no effect, else 0."""
    return surface.stand_in("weight"), surface.stand_in("idle")


def _unfoldable(formula: sympy.Expr) -> sympy.Expr:
    """For a condition of a `Piecewise`, in which SymPy would multiply out all others."""

    def nested(*pieces: sympy.Tuple) -> sympy.Expr:
        return Either(pieces[0][1], pieces[0][0], nested(*pieces[1:])) if pieces else sympy.S.Zero

    return formula.replace(sympy.Piecewise, nested)


def _is_clip(part: sympy.Basic) -> bool:
    return isinstance(part, Clip)


def _is_brink(part: sympy.Basic) -> bool:
    return isinstance(part, Brink)


def _rests(surface: Surface) -> Boolean:
    return sympy.Eq(surface.selector, 0) & surface.relevant


def _pinned(form: Form, surface: Surface) -> ModelSymbol | None:
    """The state of which the surface is a level, if it is one."""
    moving = form.moving_in(surface.residual)
    return moving.pop() if len(moving) == 1 and form.is_affine(surface.residual) else None
