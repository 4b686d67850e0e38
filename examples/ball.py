"""A bouncing ball: one aggregate with a flow, a jump and an output.

In flight h' = v and v' = -g. On the floor the ball reports its speed, and rebounds with the
fraction e of it. The flights shrink geometrically, so the time of every impact is known.
"""

import math

import hybridagg as ha

GRAVITY, RESTITUTION, HEIGHT = 9.81, 0.8, 10

ball = ha.Aggregate("ball")
g, e = ball.parameter("g", GRAVITY), ball.parameter("e", RESTITUTION)
h, v = ball.state("h", HEIGHT), ball.state("v", 0)
impact = ball.output("impact")
ball.flow({h: v, v: -g})
ball.when(h <= 0, jump={v: -e * v}, emit={impact: -v}, name="bounce")

run = ha.simulate(ball, until=10)

impacts = run.event_times("bounce")
fall = math.sqrt(2 * HEIGHT / GRAVITY)
for n, time in enumerate(impacts, start=1):
    exact = fall * (1 + RESTITUTION - 2 * RESTITUTION**n) / (1 - RESTITUTION)
    print(f"impact {n} at {time:.12f} s (exact {exact:.12f})")

run.plot("h", "v").figure.savefig("ball.png")
print("wrote ball.png")
