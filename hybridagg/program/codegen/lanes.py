"""The generated function that evaluates a template's formulas in all its lanes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..algebra.graph import Node, Value, read, walk
from ..algebra.recurrences import Register
from .writer import Writer


def write_stages(
    out: Writer,
    numbers: Mapping[Register, int],
    stages: Sequence[tuple[list[Register], Mapping[Node, Register]]],
) -> None:
    """Each stage has the registers that it fills, and the values that it can read from others."""
    filling = [number for number, (targets, _) in enumerate(stages) if targets]
    for number in filling:
        _write_stage(out, number, numbers, *stages[number])
    with out.function("expand(world, a, stage)", "U: one stage, in all lanes of a's batch."):
        out.line("batch = world.batches[world.lanes[a.lane].batch]")
        out.line("w = world.groups[batch.group].registers.data")
        for number in filling:
            with out.block(f"if stage == {number}"):
                out.line(f"stage_{number}(world, a, w, batch.places, batch.count)")
        out.line("return 0")


def _write_stage(
    out: Writer,
    number: int,
    numbers: Mapping[Register, int],
    targets: list[Register],
    given: Mapping[Node, Register],
) -> None:
    used = dict.fromkeys(targets)
    made: dict[Value, Value] = {}

    def in_lane(value: Value) -> Value:
        if value not in given:
            return made.get(value, value)
        used[given[value]] = None
        return read("name", field=f"w[r{numbers[given[value]]} + i]")

    for node in walk([target.value for target in targets], given.__contains__):
        args = tuple(map(in_lane, node.args))
        # A slope that has no value must not cost the lane its other values.
        made[node] = Node("divide" if node.op == "/" else node.op, args, node.detail)
    values = [in_lane(target.value) for target in targets]
    straight = all(node.op != "python" for node in made)
    signature = f"stage_{number}(world, a, w, places, count)"
    with out.function(signature, "Term 0 of some registers, or NaN if it has no value.", straight):
        for register in used:
            out.line(f"r{numbers[register]} = places[{numbers[register]}]")
        places = [f"w[r{numbers[target]} + i]" for target in targets]
        with out.block("for i in range(count)"), out.attempt(" = ".join([*places, "nan"])):
            for place, value in zip(places, out.hold(values), strict=True):
                out.statement(f"{place} = {{}}", value)
