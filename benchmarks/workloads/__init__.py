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
    "queue-cimba": "queue_cimba:matches",
    "queue-script": "queue_script:matches",
    "jackson": "jackson:matches",
    "calls": "calls:matches",
    "vilar": "reactions:vilar",
    "net-90": "reactions:net 90 2",
    "net-300": "reactions:net 300 4",
    "wall-1000": "linked:matches wall 1000",
    "kuramoto-1000": "linked:matches kuramoto 1000",
    "cuba": "cuba:matches",
    "soaking-pit": "populations:pit_matches",
    "population": "populations:crowd_matches",
    "grid": "studies:matches",
    "fit": "subjects:matches",
    "births": "births:matches",
    "stiff": "stiff:matches",
    "rod-200": "rods:matches 200",
    "rod-1000": "rods:matches 1000",
    "published": "published:matches",
    "mackey-glass": "mackey_glass:matches",
    "functions": "shapes:FUNCTIONS.matches",
    "guards": "shapes:GUARDS.matches",
    "states-200": "shapes:CHAIN.matches",
}

# These have no peer. Each gives some ``Figure``, for a table of their own.
SCALES = {
    "startup": "startup:figures",
    "first-small": "first:small",
    "first-net-90": "first:large reactions 90 1",
    "first-net-300": "first:large reactions 300 2",
    "first-net-3000": "first:large reactions 3000 15",
    "first-wall-1000": "first:large wall 1000 3",
    "first-kuramoto-1000": "first:large kuramoto 1000 3",
    "first-unlike": "first:large events 120 3",
    "first-piecewise": "first:large pieces 10 1",
    "first-published": "first:published",
    "tenfold-states": "first:tenfold states 100",
    "tenfold-events": "first:tenfold events 12",
    "tenfold-reactions": "first:tenfold reactions 90",
    "tenfold-guards": "first:tenfold guards 100",
    "tenfold-modes": "first:tenfold modes 100",
    "tenfold-links": "first:tenfold links 200",
    "tenfold-instances": "first:tenfold instances 10000",
    "tenfold-channels": "first:tenfold channels 100000",
    "second-call": "overheads:second_call",
    "further-call": "studies:calls",
    "threads": "studies:threads",
    "rare": "studies:rare",
    "size": "overheads:size",
    "million": "startup:million",
    "network": "network:figures",
    "record": "overheads:recording",
    "replicate": "overheads:replication",
    "noise-passage": "noise:passage",
    "noise-step": "noise:step",
    "chain": "rods:chain",
    "growth": "growth:figures",
    "api": "api:figures",
}


def rows(name: str) -> Iterable:
    """An entry is ``file:function``, and then the function's arguments: a size, a target."""
    function, *arguments = (WORKLOADS | SCALES)[name].split()
    return resolve_name(f"{__name__}.{function}")(*arguments)
