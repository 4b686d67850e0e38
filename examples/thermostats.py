"""Thermostats that report to one meter through two levels of schemes.

A room cools towards 10 °C, and with its heater on warms towards 30 °C. The thermostat keeps it
between 18 °C and 22 °C, and signals each change of load. A panel on every floor passes these
signals to the building's meter, which integrates the load.
"""

import matplotlib.pyplot as plt
import numpy as np

import hybridagg as ha

LEAKS = np.array([0.10, 0.15, 0.20, 0.25])  # per hour, for each room of a floor
POWERS = np.array([1.0, 1.5, 2.0])  # kW, for the heaters of each floor
HOURS = 24

room = ha.Aggregate("room")
leak, power = room.parameter("leak", 0.1), room.parameter("power", 1)
T = room.state("T", 22)
switched = room.output("switched")
room.modes("off", "on")
room.flow({T: leak * (10 - T)}, mode="off")
room.flow({T: leak * (30 - T)}, mode="on")
room.when(T <= 18, mode="off", goto="on", emit={switched: power}, name="too cold")
room.when(T >= 22, mode="on", goto="off", emit={switched: -power}, name="too warm")

panel = ha.Aggregate("panel")
report = panel.input("report", many=True)
panel.on(report, emit={panel.output("switched"): report})

meter = ha.Aggregate("meter")
load, energy = meter.state("load", 0), meter.state("energy", 0)
switches = meter.state("switches", 0)
change = meter.input("change", many=True)
meter.flow({energy: load})
meter.on(change, jump={load: load + change, switches: switches + 1})

floor = ha.Scheme("floor")
rooms = floor.add_many(room, len(LEAKS), "room", leak=LEAKS, power=floor.parameter("power", 1))
floor_panel = floor.add(panel, "panel")
for each in rooms:
    floor.connect(each["switched"], floor_panel["report"])
floor.connect(floor_panel["switched"], floor.output("switched"))

building = ha.Scheme("building")
main_meter = building.add(meter, "meter")
for each in building.add_many(floor, len(POWERS), "floor", power=POWERS):
    building.connect(each["switched"], main_meter["change"])

run = ha.simulate(building, until=HOURS)

# Cooling from 22 to 18 and warming from 18 to 22 each take ln(12/8) / leak.
half = np.log(12 / 8) / LEAKS
cycles, rest = np.divmod(HOURS, 2 * half)
exact_switches = len(POWERS) * (HOURS // half).sum()
exact_energy = POWERS.sum() * (cycles * half + np.maximum(rest - half, 0)).sum()
print(f"switches: {run.final['meter.switches']:.0f} (exact {exact_switches:.0f})")
print(f"energy: {run.final['meter.energy']:.6f} kWh (exact {exact_energy:.6f})")

figure, (top, bottom) = plt.subplots(2, sharex=True, layout="constrained")
run.plot("floor[0].room[*].T", ax=top)
run.plot("meter.load", ax=bottom)
figure.savefig("thermostats.png")
print("wrote thermostats.png")
