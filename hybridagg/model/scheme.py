"""The A-scheme: elements, and the coupling operator R between their contacts."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import ModelError, unknown
from .aggregate import Aggregate
from .base import Model
from .contacts import as_fields
from .elements import Contact, Element, Elements, Member, Port
from .paths import split
from .values import as_numbers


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

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.members: dict[str, Member] = {}
        self.inputs: dict[str, Port] = {}
        self.outputs: dict[str, Port] = {}
        self.channels: list[tuple[Contact, Contact]] = []
        self._feeders: dict[Contact, Contact] = {}
        self._reached: dict[tuple[Contact, Member, int], Contact] = {}

    def __repr__(self) -> str:
        count = sum(1 if member.count is None else member.count for member in self.members.values())
        return f"<Scheme {self.name!r}: {count} elements, {len(self.channels)} channels>"

    def add(
        self, model: Aggregate | Scheme, name: str | None = None, /, **overrides: Any
    ) -> Element:
        """Add an instance of `model`, called `name` or else by the model's own name.

        Keywords override its parameters and initial states, by name or by path.
        """
        return Element(self._add(model, None, name, overrides), 0)

    def add_many(
        self, model: Aggregate | Scheme, count: int, name: str | None = None, /, **overrides: Any
    ) -> Elements:
        """Add `count` instances, `name[0]`, ... An override is one value for all, or one each."""
        if not isinstance(count, numbers.Integral) or count < 0:
            raise ModelError(f"add_many needs a whole number of instances, not {count!r}.")
        return Elements(self._add(model, int(count), name, overrides))

    def input(self, name: str, fields: Iterable[str] | None = None, many: bool = False) -> Contact:
        """Declare an input of the scheme: a contact by which the environment A0 sends to it."""
        port = Port(name, as_fields(fields, name), many)
        self._claim(name, "input")
        self.inputs[name] = port
        return Contact(self.owner, None, 0, name, True, port.fields, False)

    def output(self, name: str, fields: Iterable[str] | None = None, many: bool = False) -> Contact:
        """Declare an output of the scheme. With `many=True`, several elements may feed it."""
        port = Port(name, as_fields(fields, name), many)
        self._claim(name, "output")
        self.outputs[name] = port
        return Contact(self.owner, None, 0, name, False, port.fields, many)

    def connect(self, source: Contact, target: Contact) -> None:
        """Lay a channel from an output to an input: one cell of R.

        An input has at most one channel, unless it was declared with `many=True`. At most one
        channel leads from an output to any one element. The source must carry every field that
        the target has.
        """
        self._check_ends(source, target)
        if target in self._feeders:
            raise ModelError(
                f"{'output' if target.member is None else 'input'} {target.path!r} already has a "
                f"channel, from {self._feeders[target].path!r}. "
                "Declare it with many=True to accept several."
            )
        if target.member is not None:
            key = (source, target.member, target.position)
            if key in self._reached:
                raise ModelError(
                    f"{source.path!r} already leads to {target.element!r}, at "
                    f"{self._reached[key].path!r}. An output has at most one channel to any one "
                    "element; emit on a second output instead."
                )
            self._reached[key] = target
        if not target.many:
            self._feeders[target] = source
        self.channels.append((source, target))
        self.revision += 1

    def symbol(self, path: str) -> Any:
        """The symbol that `path` names. All instances of one aggregate share their symbols."""
        first, *rest = split(path)
        if first.name not in self.members:
            raise unknown("element", first.name, self.members, repr(self.name))
        if not rest:
            raise ModelError(f"{path!r} is an element. Add the name of a state or parameter.")
        return self.members[first.name].model.symbol(".".join(map(str, rest)))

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
        overrides: dict[str, Any],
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
        checked = {}
        for path, value in overrides.items():
            model.symbol(path)
            size = 1 if count is None else count
            checked[path] = as_numbers(value, size, f"{path!r} of {name!r}")
        self._claim(name, "element")
        member = self.members[name] = Member(self.owner, name, model, count, checked)
        return member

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
        if not source.sends or target.sends:
            raise ModelError(
                f"a channel cannot run from {source.path!r} to {target.path!r}. It starts at an "
                "element's output or the scheme's input, and ends at an element's input or the "
                "scheme's output."
            )
        carried, needed = source.fields, target.fields
        if (carried is None) != (needed is None) or not set(needed or ()) <= set(carried or ()):
            raise ModelError(
                f"the fields do not fit: {source.path!r} carries {carried or 'one plain value'}, "
                f"and {target.path!r} takes {needed or 'one plain value'}. "
                "Declare both with the same fields."
            )
