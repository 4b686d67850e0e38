"""Random sweeps with draws over nested schemes. Each run must be what it is in a world of its own.

The reference builds a new world for one run, by the path of `Simulation`, and shares with the study
neither its image, nor its batch, nor its tables.
"""

import random

import hybridagg as ha

from .structures import UNTIL, make


def check(seed, compiled=False):
    rng = random.Random(seed)
    model, parameters, states = make(rng, rng.choice(["delayed", "drawn"]))
    varied, drawn = rng.choice(parameters), rng.choice(states)
    values = [rng.randint(1, 9) for _ in range(3)]
    inputs = {"x": [(rng.randint(0, 3), rng.randint(1, 9)) for _ in range(3)]}
    times = sorted({rng.randint(0, 2 * UNTIL) / 2 for _ in range(3)})
    options = {"initial": {drawn: ha.poisson(5)}, "inputs": inputs, "seed": seed}
    options["compiled"] = compiled
    sweep = ha.sweep(model, [{varied: x} for x in values], UNTIL, 2, t_eval=times, **options)
    for value, ensemble in zip(values, sweep.ensembles, strict=True):
        alone = options | {"parameters": {varied: value}, "replication": rng.randrange(2)}
        simulation, number = ha.Simulation(model, **alone), alone["replication"]
        for t in times:
            simulation.advance(t)
            assert ensemble.at(t).loc[number].to_dict() == dict(simulation.state), seed
        simulation.advance(UNTIL)
        row, state = ensemble.frame.loc[number], dict(simulation.state)
        assert row[list(state)].to_dict() == state, seed
        for path, count in simulation.counts.items():
            assert row.get(f"count {path}", row.get(path)) == count, seed
        assert dict(ha.simulate(model, UNTIL, **alone).final) == state, seed
