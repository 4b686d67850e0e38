"""An (s, S) inventory with a lead time.

Customers come at random for one item each, and wait if there is none. When the position, which is
the stock plus what is on order, falls to s, the store orders up to S. In the long run the position
is uniform on s + 1, ..., S, and the stock is a position less the demand of one lead time.
"""

import numpy as np
import sympy
from scipy import stats

import hybridagg as ha

LOW, HIGH, DEMAND_RATE, LEAD_TIME = 8, 25, 4, 2

store = ha.Aggregate("store")
s, S = store.parameter("s", LOW), store.parameter("S", HIGH)
stock, position = store.state("stock", S), store.state("position", S)
order, delivery = store.output("order"), store.input("delivery")
store.at_rate(DEMAND_RATE, jump={stock: stock - 1, position: position - 1}, name="sell")
store.when(position <= s, jump={position: S}, emit={order: S - position}, name="reorder")
store.on(delivery, jump={stock: stock + delivery}, name="receive")
store.measure("on hand", sympy.Max(stock, 0))
store.measure("backlog", sympy.Max(-stock, 0))
store.measure("sold out", stock <= 0)

chain = ha.Scheme("inventory")
shop, supplier = chain.add(store), chain.add(ha.parts.delay(LEAD_TIME), "supplier")
chain.connect(shop["order"], supplier["in"])
chain.connect(supplier["out"], shop["delivery"])

run = ha.simulate(chain, until=4000, seed=1, record=False)

demands = np.arange(100)
levels = np.arange(LOW + 1, HIGH + 1)[:, None] - demands
chances = stats.poisson.pmf(demands, DEMAND_RATE * LEAD_TIME) / (HIGH - LOW)
values = {"on hand": levels.clip(0), "backlog": (-levels).clip(0), "sold out": levels <= 0}
exact = {name: (value * chances).sum() for name, value in values.items()}
for name, theory in exact.items():
    print(f"{name}: {run.measures[f'store.{name}']:.4f} (exact {theory:.4f})")

ax = ha.simulate(chain, until=20, seed=1).plot("store.stock", "store.position", events=False)
ax.axhline(0, color="0.6", linewidth=1)
ax.figure.savefig("inventory.png")
print("wrote inventory.png")
