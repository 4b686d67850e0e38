"""The route to chaos of a buck converter under voltage control, as its supply rises.

The switch is closed while a ramp is above the amplified error. The values are those of Deane and
Hamill (1990), in milliseconds. The period doubles near 24.5 V, and chaos sets in near 32.3 V.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy

import hybridagg as ha

L, C, R, PERIOD = 20, 0.047, 22, 0.4
GAIN, REFERENCE, LOW, HIGH = 8.4, 11.3, 3.8, 8.2

buck = ha.Aggregate("buck")
supply = buck.parameter("supply", 20)
v, i, ramp = buck.state("v", 12), buck.state("i", 0.6), buck.state("ramp", LOW)
closed = sympy.Piecewise((1, ramp > GAIN * (v - REFERENCE)), (0, True))
buck.flow({v: (i - v / R) / C, i: (closed * supply - v) / L, ramp: (HIGH - LOW) / PERIOD})
buck.every(PERIOD, jump={ramp: LOW}, name="clock")

diagram = ha.bifurcation(buck, {"supply": np.linspace(20, 35, 500)}, "clock")
gait = ha.periodic_orbit(buck, "clock", laps=2, parameters={"supply": 28}, compiled=True)
print("at 28 V the output alternates between", [round(each["v"], 4) for each in gait.states])

supplies = np.linspace(20, 35, 61)
options = {"until": 600 * PERIOD, "warmup": 200 * PERIOD, "compiled": True}
exponents = [ha.lyapunov(buck, parameters={"supply": x}, **options)[0] for x in supplies]

_, (top, bottom) = plt.subplots(
    2, figsize=(8, 6), sharex=True, height_ratios=[5, 2], layout="constrained"
)
diagram.plot("v", ax=top).set(xlabel="", ylabel="output at the clock (V)")
bottom.plot(supplies, exponents, "k", linewidth=1)
bottom.axhline(0, color="grey", linestyle=":")
bottom.set(xlabel="supply (V)", ylabel="largest exponent (1/ms)", xmargin=0)
bottom.figure.savefig("buck.png", dpi=150)
print("wrote buck.png")
