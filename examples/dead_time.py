"""A PI controller heats water that reaches the thermometer only after a dead time.

The link from the heater to the controller has a delay that is a parameter, so one model shows the
loop settle, ring and, past the margin that Nyquist's criterion gives, swing until it saturates.
"""

import math

import matplotlib.pyplot as plt
import sympy

import hybridagg as ha

LAG, GAIN, SET_POINT = 10, 2, 20

heater = ha.Aggregate("heater")
rise = heater.state("rise", 0)
heater.flow({rise: (heater.input("power", continuous=True) - rise) / LAG})
heater.output("outlet", value=rise)

controller = ha.Aggregate("controller")
error = SET_POINT - controller.input("reading", continuous=True)
integral = controller.state("integral", 0)
controller.flow({integral: error / LAG})
controller.output("power", value=sympy.Max(0, sympy.Min(60, GAIN * (error + integral))))

shower = ha.Scheme("shower")
plant, control = shower.add(heater), shower.add(controller)
shower.connect(control["power"], plant["power"])
shower.connect(plant["outlet"], control["reading"], delay=shower.parameter("dead_time", 2))

margin = math.pi * LAG / (2 * GAIN)  # the controller's zero cancels the heater's pole
print(f"the loop is stable for a dead time below {margin:.2f}")
runs = {d: ha.simulate(shower, until=120, parameters={"dead_time": d}) for d in (2, 5, 8.5)}

_, ax = plt.subplots(figsize=(8, 4), layout="constrained")
for dead_time, run in runs.items():
    ax.plot(run.trajectory("heater.rise"), label=f"dead time {dead_time}")
ax.axhline(SET_POINT, color="grey", linestyle=":")
ax.set(xlabel="t", ylabel="rise in temperature", xmargin=0, title="shower")
ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
ax.figure.savefig("dead_time.png")
print("wrote dead_time.png")
