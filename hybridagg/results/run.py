"""The result of a simulation."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.recording import Recording
from ..errors import ModelError
from ..lazy import pd
from ..model.numbers import as_floats
from ..model.sizes import VALUES
from ..program.catalog import Selection
from .changes import Changes
from .dense import Dense, Side
from .event_log import event_table, event_times
from .populations import member_table
from .signal_log import signal_table
from .unsaved import unsaved_call
from .values import Counts, Measures, Snapshot, States, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Run:
    """What happened in one run.

    Attributes
    ----------
    t0, t_end : float
        When it began and ended.
    status : str
        "finished", or "stopped" by an event. The run that an error carries is "failed" or
        "interrupted".
    seed : int
        Give it to `simulate` to repeat the run.
    options : dict
        Every keyword of `simulate`, as given or as chosen. With them it repeats the run.
    dt : float or None
        The longest step of `noise`, if one was given.
    final, measures, counts : Mapping
        By path: the last state, the statistics, and the firings of each event.
    dropped : int
        Signals that reached an input where no `on` took them.
    """

    def __init__(
        self,
        end: Snapshot,
        recording: Recording,
        methods: list[str],
        *,
        changes: list[Changes],
        t0: float,
        dt: float | None,
        status: str,
        seed: int,
        options: dict[str, Any],
    ) -> None:
        self._catalog, self._recording, self._methods = end.catalog, recording, methods
        self._end, self._changes, self.options = end, changes, options
        self.t0, self.t_end, self.dt, self.status, self.seed = t0, end.t, dt, status, seed
        self.dropped = recording.dropped

    @functools.cached_property
    def final(self) -> States:
        return States(self._end)

    @functools.cached_property
    def measures(self) -> Measures:
        return Measures(self._end)

    @functools.cached_property
    def counts(self) -> Counts:
        return Counts(self._catalog, self._recording.counts)

    @functools.cached_property
    def _dense(self) -> Dense:
        return Dense(self._end, self._recording, self.t0)

    def __repr__(self) -> str:
        name = self._catalog.level.name
        return f"<Run of {name!r}: {self.status} at t={self.t_end:g}, {self.n_events:,} events>"

    @functools.cached_property
    def n_events(self) -> int:
        """The firings of the model's own triggers, `on` aside."""
        catalog, counts = self._catalog, self._recording.counts
        return sum(
            int(counts[layout.kind][catalog.rows(leaves)][:, layout.own_events].sum())
            for layout, leaves in catalog.by_layout(np.arange(catalog.level.n_leaves))
        )

    @functools.cached_property
    def methods(self) -> dict[str, str]:
        """By aggregate: "exact", "taylor", or its solver's name; "Radau" if it proved stiff."""
        catalog = self._catalog
        names = np.array(self._methods, object)[catalog.kind_of]
        names[self._recording.stiff] = "Radau"
        paths = [path or catalog.level.name for path in catalog.level.leaf_paths()]
        return dict(zip(paths, names[catalog.aggregate_of], strict=True))

    def at(
        self,
        t: ArrayLike,
        side: Side = "right",
        *,
        paths: str | Iterable[str] = (),
    ) -> Any:
        """The state at a time, as a Series by path, or at several, as a DataFrame.

        It is the state after the jumps at that time, unless `side="left"`. `paths` picks some.
        """
        if side not in ("left", "right"):
            raise ModelError(f"side is 'left' or 'right', not {side!r}.")
        times = np.atleast_1d(as_floats(t, "t", VALUES))
        # An event that is due at the end may be dated a few roundings after it.
        outside = ~((self.t0 <= times) & (times <= self.t_end + 4 * np.spacing(abs(self.t_end))))
        if outside.any():
            raise ModelError(
                f"t={times[outside][0]} is outside the run, "
                f"which is from {self.t0} to {self.t_end}."
            )
        selections = self._selected([paths]) if listed([paths]) else self._recorded()
        selections = self._alive(selections, times)
        VALUES.check(len(times) * sum(len(each.leaves) for each in selections), "that table")
        rows = [row for block in self._dense.at(selections, times, side) for row in block]
        labels, order = self._catalog.labels(selections)
        if np.ndim(t) == 0:
            return pd.Series([rows[i][0] for i in order], labels, name=times[0])
        columns = {label: rows[i] for label, i in zip(labels, order, strict=True)}
        index = pd.Index(times, name="t")
        if rows and all(row.dtype == float for row in rows):  # pandas takes one array far sooner
            return pd.DataFrame(np.array([*columns.values()]).T, index, [*columns], copy=False)
        return pd.DataFrame(columns, index)

    def _alive(self, selections: list[Selection], times: NDArray[np.float64]) -> list[Selection]:
        """Of several members, only those that are there at one of the times."""
        if not self._catalog.level.populations:
            return selections
        times, found = np.sort(times), []
        for each in selections:
            created, removed = self._catalog.spans(each.leaves)
            first = times.searchsorted(np.nan_to_num(np.minimum(created, self.t_end), nan=-np.inf))
            is_met = (first < times.searchsorted(removed, "right")) | (len(each.leaves) == 1)
            found += [each._replace(leaves=each.leaves[is_met])] * bool(is_met.any())
        return found

    def members(self, path: str) -> pd.DataFrame:
        """All that ever lived in a population, by id: `created`, `removed` and `parent`.

        `removed` is NaN for those alive, and `parent` is missing unless another member made it.
        """
        return member_table(self._catalog, self._recording, path)

    def trajectory(self, path: str) -> pd.Series[Any]:
        """A state or definition by time, with both sides of every jump."""
        selections, is_pattern = self._catalog.select(path, "value")
        if is_pattern:
            raise ModelError(f"{path!r} names several paths. Name one, or use at(times).")
        layout, name, leaves = selections[0]
        times, values = self._dense.curve(layout, name, int(leaves[0]))
        return pd.Series(values, pd.Index(times, name="t"), name=path)

    @functools.cached_property
    def events(self) -> pd.DataFrame:
        """Every firing: `t`, `round`, `aggregate` and `event`."""
        return event_table(self._catalog, self._recording)

    def event_times(self, path: str) -> NDArray[np.float64]:
        """When an event fired. With `[*]`, in any of the instances."""
        selections, _ = self._catalog.select(path, "event")
        return event_times(self._catalog, self._recording, selections)

    def at_events(
        self,
        event: str,
        side: Side = "right",
        *,
        paths: str | Iterable[str] = (),
    ) -> pd.DataFrame:
        """The state at each firing, as `at` gives it: after that instant, unless `side="left"`."""
        return self.at(self.event_times(event), side, paths=paths)

    @functools.cached_property
    def inputs(self) -> pd.DataFrame:
        """The x-message: `t`, `contact` and `value`, which is a dict where there are fields.

        Each field has a column too, called `value.<field>` if one of those three has its name.
        """
        return self._signals(self._catalog.level.entries())

    @functools.cached_property
    def outputs(self) -> pd.DataFrame:
        """The y-message, with the same columns."""
        sockets = self._catalog.level.sockets.values()
        return self._signals([socket.number for socket in sockets if socket.is_output])

    def signals(self, path: str) -> pd.DataFrame:
        """The signals that passed any contact, with the same columns."""
        found = self._catalog.level.locate(path)
        if found.picked and found.picked.position != "*":
            raise ModelError(f"members share their contacts. Write {found.picked.name}[*] for all.")
        return self._signals(found.ports + found.socket().number)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the run to one `.npz` file, which `load` opens in this version and all later ones.

        Of a definition that calls a Python function only the final value is kept, and a memory is
        kept if it is plain data. See `load` for an example.
        """
        from .files import save

        save(self, file)

    def plot(
        self, *paths: str, ax: Axes | None = None, events: bool | str | Iterable[str] = True
    ) -> Axes:
        """Draw states over time, with jumps dotted. By default, the first twelve.

        An event is marked on the curves that it makes jump. `events=False` marks none, and events
        given by path are marked on every curve of their aggregate.

        >>> import hybridagg as ha
        >>> saw = ha.Aggregate("saw")
        >>> x = saw.state("x", 0)
        >>> saw.flow({x: 1})
        >>> saw.when(x >= 1, jump={x: 0}, name="reset")
        >>> ha.simulate(saw, until=3).plot("x").get_ylabel()
        'x'
        """
        from .plots.states import plot_states

        selections = self._selected(paths)
        return plot_states(self, selections or self._recorded(), bool(selections), events, ax)

    def plot_phase(self, x: str, y: str, *, ax: Axes | None = None) -> Axes:
        """Draw one state or definition against another, with jumps as dotted arrows.

        >>> import hybridagg as ha
        >>> spring = ha.Aggregate("spring")
        >>> x, v = spring.state("x", 1), spring.state("v", 0)
        >>> spring.flow({x: v, v: -x})
        >>> ha.simulate(spring, until=6).plot_phase("x", "v").get_ylabel()
        'v'
        """
        from .plots.phase import plot_phase

        return plot_phase(self._dense, x, y, ax)

    def plot_events(self, *paths: str, ax: Axes | None = None) -> Axes:
        """Draw a raster: a row for each event, a tick for each firing.

        A path names events, or elements for all of theirs. By default, all that fired.

        >>> import hybridagg as ha
        >>> clock = ha.Aggregate("clock")
        >>> clock.every(1, name="tick")
        >>> ha.simulate(clock, until=5).plot_events("tick").get_xlabel()
        't'
        """
        from .plots.raster import plot_raster

        return plot_raster(self._dense, listed(paths), ax)

    def plot_modes(self, *paths: str, ax: Axes | None = None) -> Axes:
        """Draw a timeline: a bar for each aggregate, coloured by its mode.

        A path names elements, or their `mode`. By default, all that have modes.

        >>> import hybridagg as ha
        >>> lamp = ha.Aggregate("lamp")
        >>> lamp.modes("on", "off")
        >>> lamp.after(2, mode="on", goto="off")
        >>> ha.simulate(lamp, until=5).plot_modes().get_xlabel()
        't'
        """
        from .plots.timeline import plot_timeline

        return plot_timeline(self._dense, listed(paths), ax)

    def plot_lineage(self, path: str, *, ax: Axes | None = None) -> Axes:
        """Draw each member of a population as a line over its life, joined to its parent's."""
        from .plots.lineage import plot_lineage

        return plot_lineage(self, path, ax)

    def _selected(self, paths: Iterable[str | Iterable[str]]) -> list[Selection]:
        return [each for path in listed(paths) for each in self._catalog.select(path, "value")[0]]

    def _signals(self, ports: ArrayLike) -> pd.DataFrame:
        ports = np.asarray(ports, np.int64)
        return signal_table(self._catalog, self._recording, ports, self.t0, self.t_end)

    def _recorded(self) -> list[Selection]:
        """What `at` and `plot` give by default."""
        selections, gone = [], []
        for each in self._asked_to_record():
            formula = each.layout.definitions.get(each.name, 0.0)
            if unsaved_call(formula, self._end.callables[each.layout.kind]):
                gone.append(repr(each.name))
            else:
                selections.append(each)
        if gone:
            warnings.warn(
                f"left out {', '.join(dict.fromkeys(gone))}: a file cannot hold the Python "
                "functions that they call. Name the paths that you need.",
                stacklevel=3,
            )
        return selections

    def _asked_to_record(self) -> list[Selection]:
        catalog, paths = self._catalog, self._recording.kept.paths
        if not paths:
            return catalog.everything("variable")
        selections = []
        for path in paths:
            found = catalog.level.locate(path)
            if found.last is None:
                selections += catalog.everything("variable", found.all_leaves())
            else:
                selections += catalog.select(path, "variable")[0]
        return selections
