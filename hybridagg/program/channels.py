"""The routes that end at aggregates, as the columns of the engine's ports and channels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .catalog import Catalog
from .levels import Indices


class Channels(NamedTuple):
    ports: dict[str, Any]
    channels: dict[str, Any]
    picks: list[int]


def build_channels(catalog: Catalog, receiver_of: Indices, input_of: Indices) -> Channels:
    """`receiver_of` and `input_of` are by port; the former is -1 where no aggregate listens."""
    kept = receiver_of[catalog.routes.targets] >= 0
    origins, targets = catalog.routes.origins[kept], catalog.routes.targets[kept]

    # Ports are numbered by path, so this is the order of delivery: receiver, input, sender.
    by_rank = np.lexsort((origins, targets))
    origins, targets = origins[by_rank], targets[by_rank]
    index = np.arange(len(targets)) - np.searchsorted(targets, targets)

    engine_port = np.zeros(catalog.level.n_ports, np.int64)
    engine_port[catalog.senders] = np.arange(len(catalog.senders))
    rank = np.argsort(engine_port[origins], kind="stable")
    origins, targets = origins[rank], targets[rank]
    bounds = np.searchsorted(engine_port[origins], np.arange(len(catalog.senders) + 1))
    picks, pick_of = _picks(catalog, origins, targets)
    return Channels(
        {"first": bounds[:-1], "delayed": bounds[1:], "end": bounds[1:]},
        {
            "receiver": receiver_of[targets],
            "input": input_of[targets],
            "index": index[rank].astype(float),
            "rank": rank.astype(float),
            "picks": pick_of,
        },
        picks,
    )


def _picks(catalog: Catalog, origins: Indices, targets: Indices) -> tuple[list[int], Indices]:
    """For each pair of contacts, which of the sender's values the receiver takes."""
    count = len(catalog.sockets)
    pairs, pair_of = np.unique(
        catalog.socket_of[origins] * count + catalog.socket_of[targets], return_inverse=True
    )
    picks: list[int] = []
    starts = []
    for pair in pairs.tolist():
        carried, taken = (catalog.sockets[n].fields or ("",) for n in divmod(pair, count))
        starts.append(len(picks))
        picks += [len(taken), *map(carried.index, taken)]
    return picks, np.array(starts, np.int64)[pair_of]
