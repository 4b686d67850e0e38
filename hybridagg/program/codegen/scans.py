"""The generated functions that look at every entry of a queue."""

from __future__ import annotations

from ..algebra.graph import Value, all_of, any_of, compare, read
from ..form.cells import Cells
from .writer import Writer


def write_scans(out: Writer, cells: Cells) -> None:
    for scan, number in cells.form.scans.items():
        names = [f"v{k}" for k in range(len(scan.arguments))]
        given = {x: read("name", field=y) for x, y in zip(scan.arguments, names, strict=True)}
        value = cells.translator(given)
        keys = [] if scan.is_sum else [*map(value, scan.values)]
        least = [read("name", field=f"least{k}") for k in range(len(keys))]
        is_less: Value = False
        for key, best in reversed([*zip(keys, least, strict=True)]):
            is_less = any_of([compare(key, "<", best), all_of([compare(key, "==", best), is_less])])
        about = "A sum over a queue." if scan.is_sum else "The row of the least entry, or -1."
        with out.routine(f"scan_{number}(world, a, {', '.join(names)})", about):
            out.line(f"data, found = a.queues[{scan.queue}].data, {0.0 if scan.is_sum else -1.0}")
            for best in least:
                out.statement("{} = inf", best)
            with out.block("for place in range(int(v0))"):
                out.line(f"row = int(data[place * {scan.width}])")
                with out.branch(value(scan.where)):
                    if scan.is_sum:
                        out.statement("found += {}", value(scan.values[0]))
                    else:
                        with out.branch(is_less):
                            out.line("found = float(row)")
                            for key, best in zip(keys, least, strict=True):
                                out.do(key, best)
            out.line("return found")
