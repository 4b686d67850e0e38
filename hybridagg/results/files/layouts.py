"""The names in one aggregate, with the final value of each definition and measure."""

from __future__ import annotations

import numpy as np

from ...program.catalog import Catalog, Layout, Selection
from ..values import Finals, Measures, Snapshot, States
from .archive import Arrays, Json, fields_of, keyed, keywords_of, require
from .definitions import read_formula, write_formula

LAYOUT = keyed("kind", "states", "parameters", "events", "own_events", aliases="queues")


def write_layout(end: Snapshot, number: int, arrays: Arrays) -> Json:
    layout, leaves = end.catalog.layouts[number], np.flatnonzero(end.catalog.layout_of == number)

    def final(values: States | Measures, name: str) -> str | None:
        try:
            return arrays.put(values._values(Selection(layout, name, leaves)))
        except Exception:  # a user's function that fails here must not cost them the whole run
            return None

    return fields_of(layout, LAYOUT) | {
        "classes": layout.classes,
        "modes": list(layout.modes),
        "definitions": {
            name: {"formula": write_formula(formula), "final": final(States(end), name)}
            for name, formula in layout.definitions.items()
        },
        "measures": {
            name: {"formula": write_formula(formula), "final": final(Measures(end), name)}
            for name, formula in layout.measures.items()
        },
    }


def read_layout(stored: Json, kind: Json, arrays: Arrays) -> Layout:
    """What only the engine needs is not in a file, and is left empty."""
    n_cells = arrays.get(kind["cells"], float, None, None).shape[1]
    slots = [*stored["states"].values(), *stored["parameters"].values()]
    require(all(slot in range(n_cells) for slot in slots), "a cell is out of range")
    definitions, measures = (
        {
            name: read_formula(each["formula"], n_cells, len(kind["functions"]))
            for name, each in stored[group].items()
        }
        for group in ("definitions", "measures")
    )
    return Layout(
        **keywords_of(stored, LAYOUT),
        modes=tuple(stored["modes"]),
        definitions=definitions,
        measures=measures,
        classes=stored.get("classes", {}),
        stats={},
        first_input=0,
        borrowed={},
        components={},
        assumptions={},
        slopes={},
    )


def read_finals(stored: list[Json], catalog: Catalog, arrays: Arrays) -> Finals:
    finals = {}
    for number, layout in enumerate(stored):
        leaves = np.flatnonzero(catalog.layout_of == number)
        for group in ("definitions", "measures"):
            for name, each in layout[group].items():
                if each["final"] is not None:
                    values = arrays.get(each["final"], float, len(leaves))
                    finals[group, number, name] = leaves, values
    return finals
