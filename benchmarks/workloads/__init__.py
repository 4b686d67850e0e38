"""The workloads by name. Each is a function that returns its rows, as a list of ``Match``.

To add one, write a file with its model, its peers and its reference answer, and list it here. Any
peer will do that can be put as a ``Contender``. A file is imported only when its workload is
chosen, and one whose model serves other workloads imports its peer inside a function.
"""

from collections.abc import Iterable
from pkgutil import resolve_name

WORKLOADS = {
    "ball": "ball:matches",
    "neuron": "neuron:matches",
    "rooms-10": "rooms:matches_10",
    "rooms-1000": "rooms:matches_1000",
    "ring-1000": "ring:matches",
    "pdmp": "pdmp:matches",
    "queue": "queue:matches",
    "births": "births:matches",
    "stiff": "stiff:matches",
    "functions": "shapes:FUNCTIONS.matches",
    "guards": "shapes:GUARDS.matches",
    "states-200": "shapes:CHAIN.matches",
}

# These have no peer. Each gives some ``Figure``, for a table of their own.
SCALES = {
    "startup": "startup:figures",
    "second-call": "overheads:second_call",
    "size": "overheads:size",
    "million": "startup:million",
    "network": "network:figures",
    "record": "overheads:recording",
    "replicate": "overheads:replication",
    "growth": "growth:figures",
    "api": "api:figures",
}


def rows(name: str) -> Iterable:
    """An entry is ``file:function``, and then the function's arguments as words."""
    function, *arguments = (WORKLOADS | SCALES)[name].split()
    return resolve_name(f"{__name__}.{function}")(*arguments)
