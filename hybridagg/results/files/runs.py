"""A run: where its names lead, what it recorded, and how it ended."""

from __future__ import annotations

import numpy as np

from ...engine.core.journal import EVENT_COLUMNS, SIGNAL_COLUMNS, TRACE_COLUMNS
from ...engine.recording import Kept, Matrix, Recording
from ...program.catalog import Catalog, Shape
from ..run import Run
from ..unsaved import UnsavedMemory
from ..values import Snapshot
from . import structure
from .archive import Arrays, Json, fields_of, keyed, keywords_of, require
from .data import NotData, read_data, write_data
from .definitions import read_function, write_function
from .layouts import read_finals, read_layout, write_layout

SHAPE = keyed("n_flowing", "n_traced", "terms")


def write_run(run: Run, arrays: Arrays) -> Json:
    catalog, recording, end = run._catalog, run._recording, run._end
    level, kept = catalog.level, recording.kept
    return {
        "t0": run.t0,
        "t_end": float(run.t_end),
        "elapsed": float(end.elapsed),
        "dt": write_data(run.dt, arrays),
        "status": run.status,
        "seed": run.seed,
        "dropped": int(run.dropped),
        "options": {name: write_data(value, arrays, True) for name, value in run.options.items()},
        "recorded_paths": kept.paths,
        "levels": structure.write_levels(level),
        "members": structure.write_roster(level.roster, arrays) if level.populations else None,
        "contacts": [structure.write_contact(socket) for socket in catalog.sockets],
        "contact_of_port": arrays.put(catalog.socket_of, "int64"),
        "routes": structure.write_routes(catalog.routes, arrays),
        "shared": arrays.put(end.shared),
        "leaves": {
            "sheet": arrays.put(catalog.layout_of, "int64"),
            "aggregate": arrays.put(catalog.aggregate_of, "int64"),
        },
        "aggregates": {
            "kind": arrays.put(catalog.kind_of, "int64"),
            "row": arrays.put(catalog.row_of, "int64"),
            "traced": arrays.put(kept.traced, bool),
            "logged": arrays.put(kept.logged, bool),
        },
        "stiff": arrays.put(recording.stiff, "int64"),
        "senders": {
            "port": arrays.put(catalog.senders, "int64"),
            "logged": arrays.put(kept.ports, bool),
        },
        "sheets": [write_layout(end, number, arrays) for number in range(len(catalog.layouts))],
        "kinds": [_write_kind(run, kind, arrays) for kind in range(len(catalog.shapes))],
        "events": _write_log(recording.events, EVENT_COLUMNS, arrays),
        "signals": _write_log(recording.signals, SIGNAL_COLUMNS, arrays),
        "memories": [
            {"leaf": int(leaf), "name": name, **_write_memory(value, arrays)}
            for (leaf, name), value in end.memories.items()
        ],
    }


def _write_kind(run: Run, kind: int, arrays: Arrays) -> Json:
    return fields_of(run._catalog.shapes[kind], SHAPE) | {
        "method": run._methods[kind],
        "cells": arrays.put(run._end.cells[kind]),
        "counts": arrays.put(run._recording.counts[kind], "int64"),
        "changes": [sorted(slots) for slots in run._changes[kind]],
        "functions": [write_function(each, arrays) for each in run._end.callables[kind]],
        "trace": _write_log(run._recording.traces[kind], TRACE_COLUMNS, arrays),
    }


def _write_log(log: Matrix, columns: tuple[str, ...], arrays: Arrays) -> Json:
    stored = {name: arrays.put(log[:, k]) for k, name in enumerate(columns)}
    return stored | {"values": arrays.put(log[:, len(columns) :])}


def _read_log(stored: Json, columns: tuple[str, ...], width: int | None, arrays: Arrays) -> Matrix:
    values = arrays.get(stored["values"], float, None, width)
    named = [arrays.get(stored[name], float, len(values)) for name in columns]
    return np.column_stack([*named, values])


def _write_memory(value: object, arrays: Arrays) -> Json:
    if isinstance(value, UnsavedMemory):
        return {"unsaved": value.held}
    try:
        return {"value": write_data(value, arrays)}
    except NotData as held:
        return {"unsaved": str(held)}
    except RecursionError:
        return {"unsaved": "data that contain themselves"}


def read_run(stored: Json, arrays: Arrays) -> Run:
    kinds = stored["kinds"]
    catalog = _read_catalog(stored, arrays)
    sizes = np.bincount(catalog.kind_of, minlength=len(kinds)).tolist()
    require((catalog.row_of < np.take(sizes, catalog.kind_of)).all(), "a row is out of range")
    end = Snapshot(
        catalog=catalog,
        cells=[arrays.get(each["cells"], float, sizes[k], None) for k, each in enumerate(kinds)],
        shared=arrays.get(stored["shared"], float, None),
        memories={
            (each["leaf"], each["name"]): UnsavedMemory(each["unsaved"])
            if "unsaved" in each
            else read_data(each["value"], arrays)
            for each in stored["memories"]
        },
        callables=[[read_function(each, arrays) for each in kind["functions"]] for kind in kinds],
        t=float(stored["t_end"]),
        elapsed=float(stored["elapsed"]),
        finals=read_finals(stored["sheets"], catalog, arrays),
    )
    return Run(
        end,
        _read_recording(stored, catalog, sizes, arrays),
        [kind["method"] for kind in kinds],
        changes=[[set(slots) for slots in kind["changes"]] for kind in kinds],
        t0=float(stored["t0"]),
        dt=read_data(stored["dt"], arrays),
        status=stored["status"],
        seed=stored["seed"],
        options={name: read_data(value, arrays) for name, value in stored["options"].items()},
    )


def _read_catalog(stored: Json, arrays: Arrays) -> Catalog:
    level, kinds = structure.read_levels(stored["levels"]), stored["kinds"]
    if level.populations:
        level.roster = structure.read_roster(stored["members"], arrays, level)
    n_leaves = level.n_leaves + len(level.roster.ids)
    layouts = [read_layout(each, kinds[each["kind"]], arrays) for each in stored["sheets"]]
    kind_of = arrays.indices(stored["aggregates"]["kind"], len(kinds))
    return Catalog(
        level=level,
        layouts=layouts,
        layout_of=arrays.indices(stored["leaves"]["sheet"], len(layouts), n_leaves),
        aggregate_of=arrays.indices(stored["leaves"]["aggregate"], len(kind_of), n_leaves),
        kind_of=kind_of,
        row_of=arrays.indices(stored["aggregates"]["row"], len(kind_of), len(kind_of)),
        shapes=[Shape(**keywords_of(kind, SHAPE)) for kind in kinds],
        sockets=[structure.read_contact(each) for each in stored["contacts"]],
        socket_of=arrays.indices(stored["contact_of_port"], len(stored["contacts"]), level.n_ports),
        senders=arrays.indices(stored["senders"]["port"], level.n_ports),
        routes=structure.read_routes(stored["routes"], arrays, level.n_ports),
    )


def _read_recording(stored: Json, catalog: Catalog, sizes: list[int], arrays: Arrays) -> Recording:
    size, kinds = len(catalog.kind_of), stored["kinds"]
    widths = [shape.n_traced + shape.n_flowing * shape.terms for shape in catalog.shapes]
    return Recording(
        kept=Kept(
            traced=arrays.get(stored["aggregates"]["traced"], bool, size),
            logged=arrays.get(stored["aggregates"]["logged"], bool, size),
            ports=arrays.get(stored["senders"]["logged"], bool, len(catalog.senders)),
            paths=stored["recorded_paths"],
        ),
        counts=[
            arrays.get(each["counts"], np.int64, sizes[k], None) for k, each in enumerate(kinds)
        ],
        traces=[
            _read_log(each["trace"], TRACE_COLUMNS, widths[k], arrays)
            for k, each in enumerate(kinds)
        ],
        events=_read_log(stored["events"], EVENT_COLUMNS, 0, arrays),
        signals=_read_log(stored["signals"], SIGNAL_COLUMNS, None, arrays),
        dropped=stored["dropped"],
        stiff=arrays.indices(stored["stiff"], size).tolist(),
    )
