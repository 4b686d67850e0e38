"""The A-scheme: elements, and the coupling operator R between their contacts."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ..errors import ModelError, unknown
from .aggregate import Aggregate
from .base import Model
from .contacts import TO, FieldNames, Fields, SchemeContact
from .coupling import Coupling, check_fit, weighted
from .elements import Contact, Element, Elements, Member, Population
from .measures import Statistic
from .numbers import Formula
from .origins import Origin
from .paths import entered, former_parameters, free_name, joined, split
from .probes import probe_for
from .relays import relay_for
from .sizes import AGGREGATES, VALUES
from .values import as_numbers, by_component, mode_number

if TYPE_CHECKING:
    from os import PathLike

    import pandas as pd

    from ..description.diagram import Diagram
    from ..description.document import Description
    from ..description.from_table import GivenElements, Names


class Scheme(Model):
    """A set of aggregates and schemes that send each other signals along channels.

    >>> import hybridagg as ha
    >>> clock, counter = ha.Aggregate("clock"), ha.Aggregate("counter")
    >>> clock.every(clock.parameter("period", 1), emit={clock.output("tick"): 1})
    >>> n = counter.state("n", 0)
    >>> counter.on(counter.input("tick", many=True), jump={n: n + 1})
    >>> shop = ha.Scheme("shop")
    >>> total = shop.add(counter, "total")
    >>> for each in shop.add_many(clock, 2, "clock", period=[1, 2]):
    ...     shop.connect(each["tick"], total["tick"])
    >>> ha.simulate(shop, until=10).final["total.n"]
    15.0
    """

    _parameter_role = "shared"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.members: dict[str, Member] = {}
        self.inputs: dict[str, SchemeContact] = {}
        self.outputs: dict[str, SchemeContact] = {}
        self.channels = Coupling()
        self.origins: dict[tuple[str | None, str], Origin] = {}
        """Filled by `flatten`: by member and override, or by None and parameter."""

    def __repr__(self) -> str:
        count = sum(member.size for member in self.members.values())
        return f"<Scheme {self.name!r}: {count:,} elements, {len(self.channels):,} channels>"

    def add(
        self, model: Aggregate | Scheme, name: str | None = None, /, **overrides: Formula
    ) -> Element:
        """Add an instance of `model`, called `name` or else by the model's own name.

        Keywords override its parameters and initial states, by name or by path. An override is a
        number, or a formula in this scheme's parameters and in draws.
        """
        return Element(self._add(model, None, name, overrides), 0)

    def add_many(
        self,
        model: Aggregate | Scheme,
        count: int,
        name: str | None = None,
        /,
        **overrides: Formula,
    ) -> Elements:
        """Add `count` instances, `name[0]`, ... An override may also be an array, one for each.

        A draw in an override is made once for each instance and run.
        """
        return Elements(self._add(model, _counted(count, "add_many"), name, overrides))

    def add_population(
        self, model: Aggregate, count: int = 0, name: str | None = None, /, **overrides: Formula
    ) -> Population:
        """Add instances that come and go, of which there are `count` at first.

        A signal to its `new` makes a member, and an event with `remove=True` removes one. A draw in
        an override is made for each member, and an array is for the first `count`.

        >>> import hybridagg as ha
        >>> cell = ha.Aggregate("cell")
        >>> cell.every(1, emit={cell.output("daughter"): 1})
        >>> dish = ha.Scheme("dish")
        >>> cells = dish.add_population(cell, 1)
        >>> dish.connect(cells["daughter"], cells.new)
        >>> ha.simulate(dish, until=3).final["cell.count"]
        8.0
        """
        if isinstance(model, Scheme):
            raise ModelError(
                f"the members of a population are aggregates, and {model.name!r} is a scheme. "
                "Write it as one aggregate, or as several populations."
            )
        count = _counted(count, "add_population")
        return Population(self._add(model, count, name, overrides, is_population=True))

    def input(self, name: str, fields: FieldNames = None, many: bool = False) -> Contact:
        """Declare an input of the scheme: a contact by which the environment A0 sends to it."""
        port = SchemeContact(name, Fields.of(fields, name), many)
        self._claim(name, "input")
        self.inputs[name] = port
        return Contact(self.owner, None, 0, True, port)

    def output(self, name: str, fields: FieldNames = None, many: bool = False) -> Contact:
        """Declare an output of the scheme. With `many=True`, several elements may feed it."""
        port = SchemeContact(name, Fields.of(fields, name), many)
        self._claim(name, "output")
        self.outputs[name] = port
        return Contact(self.owner, None, 0, False, port)

    def connect(
        self,
        source: Contact,
        target: Contact,
        delay: Formula = 0,
        attach: Mapping[str, float] | None = None,
        weight: float | None = None,
        to: str | None = None,
    ) -> None:
        """Lay a channel from an output to an input: one cell of R.

        An input has at most one channel, unless it was declared with `many=True`. At most one
        channel leads from an output to any one element. The source must carry every field that
        the target has, unless `attach` adds it; a plain value is the field "value". `weight`
        multiplies what a continuous link shows. With `to`, the target is a contact of a population
        or of an `add_many`, and a signal goes only to the one whose `id` is in that field.

        `delay` may be a formula in the scheme's parameters. Such a delay, and any on a continuous
        link, becomes an element of its own, called `<output>_to_<input>`.
        """
        self._check_ends(source, target)
        kept = weighted(attach, weight)
        if to is not None:
            return self._connect_by_id(source, target, delay, kept, to)
        if source.position is None or target.position is None:
            raise ModelError("connect joins two single contacts. For many, use connect_many.")
        is_simple = not kept and type(delay) is int and not delay
        if not (is_simple and self.channels.add_simple(source, target)):
            self._lay(source, target, [source.position], [target.position], delay, kept)
        self.revision += 1

    def _connect_by_id(
        self, source: Contact, target: Contact, delay: float, attach: dict[str, ArrayLike], to: str
    ) -> None:
        member = target.member
        is_all = member and (member.is_population or target.position is target.among is None)
        if not (member and is_all) or target.is_of_population or isinstance(member.model, Scheme):
            raise ModelError(
                f"to= picks one of all the aggregates of a population or an add_many, as in "
                f"jobs['in'], and {target.path!r} is not their contact."
            )
        i, j = (x.ravel() for x in np.meshgrid(_positions(source, None), np.arange(member.size)))
        self.channels.add(source, target, i.tolist(), j.tolist(), delay, attach | {f"{TO}{to}": j})
        self.revision += 1

    def connect_many(
        self,
        sources: Contact,
        targets: Contact,
        i: ArrayLike | None = None,
        j: ArrayLike | None = None,
        delay: ArrayLike = 0,
        attach: Mapping[str, ArrayLike] | None = None,
        weight: ArrayLike | None = None,
    ) -> None:
        """Lay a channel from each instance `i[k]` of `sources` to instance `j[k]` of `targets`.

        `sources` and `targets` are such as `cells["spike"]` or `cells[:80]["spike"]`, or single
        contacts. An index that is left out runs through all instances. `delay`, `weight` and the
        attached values are one for all, or one each.
        """
        self._check_ends(sources, targets)
        first, second = _positions(sources, i), _positions(targets, j)
        if len(first) != len(second) and 1 not in (len(first), len(second)):
            raise ModelError(
                f"connect_many has {len(first)} sources for {len(second)} targets. "
                "Give i and j one length."
            )
        first, second = np.broadcast_arrays(first, second)
        attach = weighted(attach, weight)
        self._lay(sources, targets, first.tolist(), second.tolist(), delay, attach)
        self.revision += 1

    def _lay(
        self,
        source: Contact,
        target: Contact,
        i: list[int],
        j: list[int],
        delay: Formula,
        attach: dict[str, ArrayLike],
    ) -> None:
        if (relay := relay_for(source, target, delay)) is None:
            return self.channels.add(source, target, i, j, delay, attach)
        check_fit(source, target, tuple(attach))
        name, own = free_name(f"{source.name}_to_{target.name}", self.names), [*range(len(i))]
        relays = self._add(relay, len(i) if len(i) != 1 else None, name, {"delay": delay})
        try:
            self.channels.add(relays.contact(None, "out"), target, own, j, 0, attach)
        except ModelError:
            del self.members[name], self.names[name]
            raise
        return self.channels.add(source, relays.contact(None, "in"), i, own, 0, {})

    def measure(
        self,
        name: str,
        what: Formula,
        stat: Statistic = "mean",
        *,
        by: Formula = None,
        weight: Formula = 1,
    ) -> None:
        """As `Aggregate.measure`, of an output of an element: `till["out"]["size"] > 3`, say.

        Of many instances it takes all their signals, or the sum of what they show. It adds an
        element of that name, which listens to the contact.
        """
        probe, contact = probe_for(name, stat, what, by, weight)
        self._check_ends(contact, contact)
        self.connect_many(contact, self.add(probe, name)["in"])

    def describe(self) -> Description:
        """The elements, R, and each model's tuple: as text, and as LaTeX in a notebook."""
        from ..description.schemes import describe_scheme

        return describe_scheme(self)

    def coupling(self) -> pd.DataFrame:
        """The table of R. Row n, column i holds (k, l): output l of element k feeds input i of n.

        Element 0 is A0. The others count from 1 as they were added, and contacts as declared. Of m
        inputs, the i-th takes its channels in the columns i, i + m, ..., by their senders' paths.
        """
        from ..description.table import coupling_table

        return coupling_table(self)

    @classmethod
    def from_coupling(
        cls, elements: GivenElements, table: object, *, inputs: Names = None, outputs: Names = None
    ) -> Scheme:
        """The inverse of `coupling`. `inputs` and `outputs` name the scheme's own contacts.

        `elements` is a list of models or a dict by name, in the order of the rows, or a scheme
        whose elements to wire anew. `table` is a DataFrame, a list of rows or `{n: {i: (k, l)}}`.

        >>> from hybridagg.parts import sink, source
        >>> Scheme.from_coupling([source(1), sink()], {2: {1: (1, 1)}}).coupling().loc[2, 1]
        (1, 1)
        """
        from ..description.from_table import scheme_from_table

        return scheme_from_table(cls, elements, table, inputs, outputs)

    def flatten(self) -> Scheme:
        """The equivalent with one level. It has the same paths and runs, draws included."""
        from ..description.one_level import one_level

        return one_level(self)

    def draw(self, file: str | PathLike[str] | None = None) -> Diagram:
        """The diagram, which a notebook shows. `file` gets it in the format of its extension."""
        from ..description.scheme_graph import draw_scheme

        return draw_scheme(self, file)

    def symbol(self, path: str) -> Formula:
        """The symbol that `path` names. All instances of one aggregate share their symbols."""
        model, name = self.holder(path)
        if not isinstance(model, Scheme):
            return model.symbol(name)
        known = {symbol.name: symbol for symbol in model.parameters} | model.vectors
        if name not in known:
            raise unknown("element or parameter", name, [*model.members, *known], repr(model.name))
        return known[name]

    def holder(self, path: str) -> tuple[Aggregate | Scheme, str]:
        """The innermost model that `path` leads into, and the rest of the path."""
        steps = split(path)
        for depth, name in entered(steps, self.members):
            if depth == len(steps):
                raise ModelError(f"{path!r} is an element. Add the name of a state or parameter.")
            return self.members[name].model.holder(joined(*steps[depth:]))
        if len(steps) == 1:
            return self, path
        for name in former_parameters(path, [*self.assumptions, *self.components]):
            return self, name
        raise unknown("element", steps[0].name, self.members, repr(self.name))

    def models(self) -> Iterator[Aggregate | Scheme]:
        """This scheme and every model in it, at any depth, once each."""
        found: list[Aggregate | Scheme] = [self]
        seen = {id(self)}
        for model in found:
            yield model
            for member in model.members.values() if isinstance(model, Scheme) else ():
                if id(member.model) not in seen:
                    seen.add(id(member.model))
                    found.append(member.model)

    def _add(
        self,
        model: Aggregate | Scheme,
        count: int | None,
        name: str | None,
        overrides: dict[str, Formula],
        is_population: bool = False,
    ) -> Member:
        if not isinstance(model, Aggregate | Scheme):
            raise ModelError(f"a scheme holds aggregates and schemes, not {model!r}.")
        if isinstance(model, Scheme) and any(inner is self for inner in model.models()):
            raise ModelError(
                f"scheme {self.name!r} would contain itself, through {model.name!r}. "
                "Add the inner scheme to the outer one only."
            )
        if name is None and "name" not in model.names:
            name = overrides.pop("name", None)
        name = model.name if name is None else name
        member = Member(self.owner, name, model, count, {}, is_population)
        for path, value in overrides.items():
            model.symbol(path)
            holder, last = model.holder(path)
            if last == "mode" and isinstance(holder, Aggregate) and holder.mode_names:
                value = mode_number(holder.mode_names, value)
            for part, given in by_component(last, holder.components, value):
                what = f"{part!r} of {member.name!r}"
                key = "".join(path.rpartition(".")[:2]) + part.rpartition(".")[2]
                if is_population and np.ndim(given):
                    member.overrides[key] = as_numbers(given, count or 0, what)[None]
                else:
                    member.overrides[key] = self._override(given, member.size, what)
        self._claim(member.name, "element")
        self.members[member.name] = member
        return member

    def _override(self, value: Formula, count: int, what: str) -> sympy.Expr | NDArray[np.float64]:
        if isinstance(value, sympy.Expr) and not value.is_number:
            return self._scope(states=False, draws=True).expression(value, what)
        return as_numbers(value, count, what)

    def _check_ends(self, source: Contact, target: Contact) -> None:
        for end in (source, target):
            if not isinstance(end, Contact):
                raise ModelError(
                    f"connect takes contacts of elements, such as pump['start'] where "
                    f"pump = scheme.add(...), not {end!r}."
                )
            if end.owner != self.owner:
                raise ModelError(
                    f"{end.path!r} is in the scheme {end.owner.name!r}, not in {self.name!r}. "
                    "Lead it through an input or output of its own scheme."
                )
            if end.member and self.members.get(end.member.name) is not end.member:
                raise ModelError(f"{end.path!r} is not in this copy of {self.name!r}.")


def _counted(count: object, caller: str) -> int:
    if not isinstance(count, numbers.Integral) or count < 0:
        raise ModelError(f"{caller} needs a whole number of instances, not {count!r}.")
    AGGREGATES.check(int(count), caller)
    return int(count)


def _positions(contact: Contact, given: ArrayLike | None) -> NDArray[np.int64]:
    """The instances that an index array picks out. A single contact counts as one instance."""
    if contact.among is not None:
        among = np.array(contact.among, np.int64)
    elif contact.member and contact.position is None:
        among = np.arange(contact.member.size)
    else:
        among = np.array([contact.position])
    VALUES.check_length(given, f"the list of indices for {contact.path!r}")
    picks = np.arange(len(among)) if given is None else np.atleast_1d(given)
    if picks.size and (picks.ndim > 1 or picks.dtype.kind not in "iu"):
        raise ModelError(f"the indices for {contact.path!r} must be a list of whole numbers.")
    for stray in picks[(picks < 0) | (picks >= len(among))][:1]:
        raise ModelError(f"{contact.path!r} has no instance {stray}. Use 0 to {len(among) - 1}.")
    return among[picks.astype(np.int64)]
