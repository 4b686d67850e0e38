"""A batch reactor with a sampled PI controller, a delayed sensor and a pump that fails at random.

The reaction gives off heat, and speeds up as it warms. The pump, the vessel and the sensor are
joined by continuous links. Readings and commands are signals. Time is in minutes.
"""

import matplotlib.pyplot as plt
import sympy

import hybridagg as ha

SETPOINT, PERIOD, LAG = 60, 1, 0.5

vessel = ha.Aggregate("vessel")
c, T = vessel.state("c", 1), vessel.state("T", 55)  # the reactant left, and °C
coolant = vessel.input("coolant", continuous=True)
reaction = 0.015 * sympy.exp((T - 60) / 30) * c
vessel.flow({c: -reaction, T: 150 * reaction - 0.1 * coolant * (T - 20)})
vessel.output("T", value=T)
vessel.when(c <= 0.2, stop=True, name="done")

sensor = ha.Aggregate("sensor")
sensor.every(PERIOD, emit={sensor.output("reading"): sensor.input("T", continuous=True)})

controller = ha.Aggregate("controller")
kp, ki = controller.parameter("kp", 0.12), controller.parameter("ki", 0.02)
integral, reading = controller.state("integral", 0), controller.input("reading")
error = reading - SETPOINT


def clamp(x):
    return sympy.Min(sympy.Max(x, 0), 1)


controller.on(
    reading,
    jump={integral: clamp(integral + ki * PERIOD * error)},
    emit={controller.output("command"): clamp(kp * error + ha.new(integral))},
)

pump = ha.Aggregate("pump")
command = pump.input("command", continuous=True)  # holds the last signal
pump.modes("running", "failed")
pump.at_rate(1 / 30, mode="running", goto="failed", name="fail")
pump.after(ha.uniform(2, 5), mode="failed", goto="running", name="repair")
flow = pump.define("flow", sympy.Piecewise((command, pump.in_mode("running")), (0, True)))
pump.output("flow", value=flow)

plant = ha.Scheme("reactor")
tank, probe, pi, cooler = (plant.add(part) for part in (vessel, sensor, controller, pump))
plant.connect(tank["T"], probe["T"])
plant.connect(probe["reading"], pi["reading"], delay=LAG)
plant.connect(pi["command"], cooler["command"])
plant.connect(cooler["flow"], tank["coolant"])

run = ha.simulate(plant, until=300, seed=1)

print(f"the batch takes {run.t_end:.2f} min, with {run.counts['pump.fail']} pump failures")
print(f"peak temperature: {run.trajectory('vessel.T').max():.2f} °C")

figure, axes = plt.subplots(3, sharex=True, figsize=(8, 7), layout="constrained")
for path, ax in zip(["vessel.T", "pump.flow", "vessel.c"], axes, strict=True):
    run.plot(path, ax=ax)
axes[0].axhline(SETPOINT, color="0.6", linewidth=1)
figure.savefig("reactor.png")
print("wrote reactor.png")
