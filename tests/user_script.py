"""A user's script, which .ci/run runs and type-checks against the installed wheel."""

from typing import TYPE_CHECKING, assert_type

import hybridagg as ha

tank = ha.Aggregate("tank")
leak, level = tank.parameter("leak", 1, positive=True), tank.state("level", 2)
low = tank.output("low")
tank.flow({level: -leak * level})
tank.when(level <= 1, jump={level: 2}, emit={low: ha.t}, name="refill")
tank.at_rate(0.1, jump={level: level + ha.uniform(0, 1)}, name="rain")
tank.measure("mean level", level, "mean")

farm = ha.Scheme("farm")
farm.connect(farm.add(tank, "tank", leak=2)["low"], farm.output("alarm"))

options: ha.Options = {"seed": 1, "parameters": {"tank.leak": 3}}
run = assert_type(ha.simulate(farm, until=5, **options), ha.Run)
compiled = ha.simulate(farm, until=5, seed=1, parameters={"tank.leak": 3}, compiled=True)
assert compiled.counts["tank.refill"] == run.counts["tank.refill"] > 0
print(run.event_times("tank.refill").mean(), run.measures["tank.mean level"], run.events.head())

simulation = ha.Simulation(tank, seed=1, rtol=1e-6)
simulation.advance(1)
assert_type(simulation.t, float)
assert_type(ha.replicate(tank, 3, until=1, seed=1), ha.Ensemble).summary()
assert_type(ha.sweep(tank, {"leak": [1, 2]}, until=1, seed=1), ha.Sweep).summary()

if TYPE_CHECKING:
    # An ignore that is not needed is an error, so these hold only while a checker, and with it an
    # editor, sees the names and the types of the keywords.
    ha.simulate(tank, until=1, sead=1)  # type: ignore[call-arg]
    ha.simulate(tank, until=1, rtol="tight")  # type: ignore[arg-type]
    ha.Simulation(tank, sead=1)  # type: ignore[call-arg]
    ha.replicate(tank, 3, until=1, sead=1)  # type: ignore[call-arg]
    ha.sweep(tank, {"leak": [1]}, until=1, sead=1)  # type: ignore[call-arg]
    tank.when(level <= 0, go_to="dry")  # type: ignore[call-arg]
    tank.every(1, jump=[level, 0])  # type: ignore[arg-type]
    tank.measure("average", level, "avg")  # type: ignore[arg-type]
