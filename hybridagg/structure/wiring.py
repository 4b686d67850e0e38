"""What the routes between aggregates imply: the fields each passes on, and which are fused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.contacts import PLAIN, TO, WEIGHT, Fields, Input
from ..model.coupling import unlinked, unweighted
from ..model.scheme import Scheme
from ..model.sizes import AGGREGATES
from ..model.symbols import ID, borrowed_name
from .arrays import enumerated
from .flatten import Flat, Flattener
from .levels import Indices, Socket
from .overrides import Override
from .routes import trace_routes

MOST_LEVELS = 200
"""Flattening recurses, and must stay within Python's limit of 1,000 frames."""


def wire(model: Aggregate | Scheme) -> Wiring:
    """The structure of a whole model, checked. The simulator and the analysis both start here."""
    _check_size(model)
    flattener = Flattener()
    flat = flattener.flatten(model)
    if flat.level.n_leaves == 0:
        raise ModelError(f"scheme {model.name!r} holds no aggregate. Add one.")
    for symbol, leaves in flat.wants:
        if symbol.name == ID:
            flat.overrides.append(Override(leaves, ID, None, np.zeros(len(leaves))))
        elif len(leaves):
            raise ModelError(
                f"{flat.level.leaf_path(leaves[0]) or model.name!r} uses {symbol.name!r}, a "
                f"parameter of the scheme {symbol.owner.name!r}, but is not inside it. "
                "Add it to that scheme."
            )
    removes = np.array([any(x.remove for x in a.events.values()) for a in flattener.aggregates])
    for leaf in np.setdiff1d(np.flatnonzero(removes[flat.models]), list(flat.level.populations)):
        raise ModelError(
            f"{flat.level.leaf_path(leaf) or model.name!r} has an event with remove=True, but is "
            "no member of a population. Add it to a scheme with add_population."
        )
    return Wiring(flat, flattener.aggregates, flattener.sockets)


def _check_size(model: Aggregate | Scheme) -> None:
    """Goes down level by level, with the number of instances of each model there."""
    level, leaves = Counter([model]), 0
    for _ in range(MOST_LEVELS + 1):
        outer, level = level, Counter()
        for each, count in outer.items():
            leaves += count * isinstance(each, Aggregate)
            for member in each.members.values() if isinstance(each, Scheme) else ():
                level[member.model] += count * member.size
        AGGREGATES.check(leaves, repr(model.name))
        if not level:
            return
    raise ModelError(
        f"schemes nest at most {MOST_LEVELS} deep, and {model.name!r} goes deeper. Put more "
        "elements on one level."
    )


class Wiring:
    """The ports of a model's aggregates, joined by `channels` and by continuous `links`."""

    def __init__(self, flat: Flat, aggregates: list[Aggregate], sockets: list[Socket]) -> None:
        self.flat, self.aggregates = flat, aggregates
        self.sockets, self.socket_of = list(sockets), flat.sockets.copy()
        self.n_outputs = np.array([len(each.outputs) for each in aggregates])[flat.models]
        n_inputs = np.array([len(each.inputs) for each in aggregates])[flat.models]
        self.leaf_of, self.contact_of = np.full((2, flat.level.n_ports), -1)
        """By port of an aggregate: its leaf, and its number among the outputs and inputs."""
        leaves, contacts = enumerated(self.n_outputs + n_inputs)
        ports = flat.first_ports[leaves] + contacts
        self.leaf_of[ports], self.contact_of[ports] = leaves, contacts

        is_output = self._by_port(lambda socket: socket.is_output)
        is_origin = (self.leaf_of >= 0) & is_output
        is_origin[flat.level.entries()] = True
        self.routes = trace_routes(flat.level, flat.channels, is_origin)
        """To every port that a signal passes."""
        arriving = self.routes.taken(self.leaf_of[self.routes.targets] >= 0)
        linked = (self._by_port(lambda socket: socket.continuous) & is_output)[arriving.origins]
        self.links, self.channels = arriving.taken(linked), arriving.taken(~linked)
        self.crowd_ports = np.flatnonzero(np.isin(self.leaf_of, list(flat.level.populations)))
        """Those of prototypes, which stand for any number of ports."""
        self.sum_ports = [port for _, ports in self._sums() for port in ports.tolist()]
        self._check_links()
        self._check_required(arriving.targets[arriving.origins != arriving.targets])
        self._count_sums(arriving.targets)
        self.passed, self.passed_of = self._infer_fields()
        """Lists of fields, and for each leaf the number of those that it passes on."""
        self._close_sockets()

    def contact_name(self, port: int) -> str:
        """Of a port of an aggregate, or of the whole model."""
        if (leaf := self.leaf_of[port]) < 0:
            return list(self.flat.level.sockets)[port]
        aggregate = self.aggregates[self.flat.models[leaf]]
        return [*aggregate.outputs, *aggregate.inputs][int(self.contact_of[port])]

    def _by_port(self, test: Callable[[Socket], bool]) -> NDArray[np.bool_]:
        return np.array([*map(test, self.sockets)], bool)[self.socket_of]

    def _check_required(self, fed: Indices) -> None:
        for number, aggregate in enumerate(self.aggregates):
            for name, remedy in aggregate.required.items():
                contact = len(aggregate.outputs) + list(aggregate.inputs).index(name)
                ports = self.flat.first_ports[self.flat.models == number] + contact
                for port in np.setdiff1d(ports, fed):
                    path = self.flat.level.port_path(port)
                    raise ModelError(f"the input {path!r} has no channel, and needs one. {remedy}")

    def _check_links(self) -> None:
        links, path = self.links, self.flat.level.port_path
        for k in np.flatnonzero(~self._by_port(lambda socket: socket.continuous)[links.targets]):
            raise unlinked(path(links.origins[k]), path(links.targets[k]))
        fields = [~np.isnan(each) for name, each in links.attached.items() if name != WEIGHT]
        altered = np.any([links.delays > 0, *fields], axis=0)
        for k in np.flatnonzero(altered):
            raise ModelError(
                f"the link from {path(links.origins[k])!r} is continuous, so it takes no fields, "
                "and a delay only on the side of a scheme's input from which it comes."
            )
        signals = self.channels
        for origin in signals.origins[~np.isnan(signals.field(WEIGHT))]:
            raise unweighted(path(origin))
        targets = np.concatenate([links.targets, signals.targets])
        is_sum = np.isin(targets, self.sum_ports)
        is_shared = np.bincount(targets)[targets] > 1
        is_link = np.arange(len(targets)) < len(links.targets)
        is_shared[: len(links.origins)] |= np.isin(links.origins, self.crowd_ports)
        for target in targets[is_shared & is_link & ~is_sum]:
            raise ModelError(
                f"the continuous input {path(target)!r} is fed twice, or by a population. Keep "
                "one channel, or declare it with many=True to read their sum."
            )
        for target in targets[is_shared & is_sum & ~is_link]:
            raise ModelError(
                f"the input {path(target)!r} sums continuous outputs, but one of its channels "
                "carries signals. Keep that value in a state, and show it with output(value=...)."
            )

    def _sums(self) -> Iterator[tuple[Input, Indices]]:
        """Each continuous input with `many=True`, and its ports."""
        for number, aggregate in enumerate(self.aggregates):
            for k, contact in enumerate(aggregate.inputs.values(), len(aggregate.outputs)):
                if contact.continuous and contact.many:
                    yield contact, self.flat.first_ports[self.flat.models == number] + k

    def _count_sums(self, targets: Indices) -> None:
        for contact, ports in self._sums():
            counts = np.bincount(targets, minlength=len(self.leaf_of))[ports].astype(float)
            counts *= not self.flat.level.is_leaf  # whose inputs only lead to themselves
            name = borrowed_name(contact.count)
            self.flat.overrides.append(Override(self.leaf_of[ports], name, None, counts))

    def _infer_fields(self) -> tuple[list[tuple[str, ...]], Indices]:
        """An aggregate passes on the fields that all channels into its open inputs carry."""
        n_leaves, routes = self.flat.level.n_leaves, self.channels
        is_open = self._by_port(lambda socket: socket.fields.others)
        routes = routes.taken(is_open[routes.targets])
        if not is_open.any():
            return [()], np.zeros(n_leaves, np.int64)
        own = [socket.fields.carried() for socket in self.sockets]
        senders, receivers = self.leaf_of[routes.origins], self.leaf_of[routes.targets]
        passes = is_open[routes.origins] & (senders >= 0)
        attached = [name for name in routes.attached if not name.startswith(TO)]
        names = sorted({*attached, *(name for carried in own for name in carried)})
        # One that no job can ever reach holds none of the others back.
        idle = np.zeros(n_leaves, bool)
        is_input = self._by_port(lambda socket: not socket.is_output)
        idle[self.leaf_of[is_open & (self.leaf_of >= 0) & is_input]] = True
        while idle[fed := receivers[~(passes & idle[senders])]].any():
            idle[fed] = False
        columns = []
        for name in names:
            given = np.array([name in carried for carried in own])[self.socket_of[routes.origins]]
            given |= ~np.isnan(routes.field(name))
            # A field reaches a leaf if it comes by some channel, and no channel lacks it.
            has = idle.copy()
            while not has[reached := receivers[given | (passes & has[senders])]].all():
                has[reached] = True
            while has[spoilt := receivers[~(given | (passes & has[senders]))]].any():
                has[spoilt] = False
            columns.append(has)
        sets, set_of = np.unique(np.array(columns).T, axis=0, return_inverse=True)
        return [tuple(np.array(names, object)[row]) for row in sets], set_of.ravel()

    def _close_sockets(self) -> None:
        """Give each open contact of an aggregate the fields that it turned out to have."""
        is_open = self._by_port(lambda socket: socket.fields.others)
        ports = np.flatnonzero(is_open & (self.leaf_of >= 0))
        count = len(self.passed)
        pairs, pair_of = np.unique(
            self.socket_of[ports] * count + self.passed_of[self.leaf_of[ports]], return_inverse=True
        )
        self.socket_of[ports] = len(self.sockets) + pair_of
        for pair in pairs.tolist():
            socket = self.sockets[pair // count]
            carried = socket.fields.carried(self.passed[pair % count])
            self.sockets.append(
                socket._replace(fields=Fields() if carried == (PLAIN,) else Fields(carried, True))
            )

    def components(self) -> Indices:
        """For each leaf, the first of the leaves that continuous links join it to."""
        n_leaves = self.flat.level.n_leaves
        if not len(self.links.origins):
            return np.arange(n_leaves)
        from scipy.sparse import coo_array, csgraph

        ends = self.leaf_of[np.array([self.links.origins, self.links.targets])]
        linked = np.intersect1d(ends, self.leaf_of[self.crowd_ports])
        ends = np.hstack([ends, [linked, linked - 1]])  # a keeper goes with its members
        joins = coo_array((np.ones(len(ends[0])), tuple(ends)), (n_leaves, n_leaves))
        labels = csgraph.connected_components(joins, directed=False)[1]
        return np.unique(labels, return_index=True)[1][labels]
