"""The whole state of a run. Each annotation is also the field's type in machine code."""

# ruff: noqa: F401
from ....words import Word
from ..implicit.records import UNSET
from .aggregates import Aggregate, Guard, Kind, Lag, Pace, Routine, Tap, Timer
from .buffer import Buffer
from .lanes import Curve, Feed, Group, Lane, LaneBatch, Operation
from .populations import Life, Population, Route
from .world import AgendaEntry, Channel, Fanout, World
