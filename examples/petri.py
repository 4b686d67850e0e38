"""A stochastic Petri net: places are states, and transitions are events.

Four machines break down and share one mechanic. A timed transition is an `at_rate`, and an
immediate one is a `when`. The number of machines that are down is a birth-and-death chain.
"""

import math

import matplotlib.pyplot as plt
import numpy as np
import sympy

import hybridagg as ha

MACHINES, BREAK_RATE, REPAIR_RATE = 4, 0.25, 1
MARKING = {"working": MACHINES, "broken": 0, "mechanic": 1, "in repair": 0}

net = ha.Aggregate("Petri net")
tokens = {place: net.state(place, count) for place, count in MARKING.items()}


def transition(name, takes, gives, rate=None):
    """Move tokens along arcs, where a place listed twice has an arc of weight two."""
    enabled = sympy.And(*(tokens[place] >= takes.count(place) for place in takes))
    jump = {tokens[p]: tokens[p] - takes.count(p) + gives.count(p) for p in takes + gives}
    if rate is None:
        net.when(enabled, jump=jump, name=name)
    else:
        net.at_rate(rate, only_if=enabled, jump=jump, name=name)


transition("break", ["working"], ["broken"], rate=BREAK_RATE * tokens["working"])
transition("begin", ["broken", "mechanic"], ["in repair"])
transition("finish", ["in repair"], ["working", "mechanic"], rate=REPAIR_RATE)
down = range(MACHINES + 1)
for k in down:
    net.measure(f"{k} down", sympy.Eq(tokens["working"], MACHINES - k))

run = ha.simulate(net, until=20_000, seed=1, record=False)

shares = [run.measures[f"{k} down"] for k in down]
exact = np.array([math.perm(MACHINES, k) * (BREAK_RATE / REPAIR_RATE) ** k for k in down])
exact /= exact.sum()
for k in down:
    print(f"{k} down: {shares[k]:.4f} of the time (exact {exact[k]:.4f})")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
ha.simulate(net, until=15, seed=1).plot("working", "broken", ax=left)
right.bar(down, shares, alpha=0.5, label="simulated")
right.plot(down, exact, "ko", label="exact")
right.set(xlabel="machines down", ylabel="share of the time")
right.legend()
figure.savefig("petri.png")
print("wrote petri.png")
