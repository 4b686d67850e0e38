"""Ready aggregates for queueing models, written with the public API alone.

Their contacts are "in", which takes any number of channels, and "out". They pass on the fields
of a job. A time is a number, a draw, or a formula in a scheme's parameters; for a server or a
delay it can also be a function of the job, such as `lambda job: job["size"] / 2`. Numbers
become parameters: `server(3)` has `service`, and `server(ha.exponential(3))` has `service_rate`.

>>> import hybridagg as ha
>>> shop = ha.Scheme("shop")
>>> door = shop.add(ha.parts.source(2), "door")
>>> till = shop.add(ha.parts.server(1.5), "till")
>>> street = shop.add(ha.parts.sink(), "street")
>>> shop.connect(door["out"], till["in"])
>>> shop.connect(till["out"], street["in"])
>>> ha.simulate(shop, until=100).measures["street.sojourn"]
1.5
"""

from .queueing import batch, delay, join, router, sink, sorter, source, split
from .sharing import block, share, shortest
from .stations import server

__all__ = [
    "batch",
    "block",
    "delay",
    "join",
    "router",
    "server",
    "share",
    "shortest",
    "sink",
    "sorter",
    "source",
    "split",
]
