"""The workloads by name. Each is a function that returns its rows, as a list of ``Match``.

To add one, write a file with its model, its peers and its reference answer, and list it here. Any
peer will do that can be put as a ``Contender``.
"""

from . import ball, births, network, neuron, pdmp, queue, ring, rooms

WORKLOADS = {
    "ball": ball.matches,
    "neuron": neuron.matches,
    "rooms-10": rooms.matches_10,
    "rooms-1000": rooms.matches_1000,
    "ring-1000": ring.matches,
    "pdmp": pdmp.matches,
    "queue": queue.matches,
    "births": births.matches,
}

# These have no peer. Each returns a list of ``Figure``, for a table of their own.
SCALES = {
    "network": network.figures,
}
