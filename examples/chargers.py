"""Cars share the connection of a bank of chargers, and leave when they are nearly full.

Each asks for 50 kW, and for less once it is 80% full. When they ask for more than the connection
gives, all are scaled down alike.
"""

import matplotlib.pyplot as plt
import sympy

import hybridagg as ha

CONNECTION, FASTEST, FULL = 150, 50, 0.95  # kW, kW, and the charge at which a car leaves

car = ha.Aggregate("car")
charge, battery = car.state("charge", 0.2), car.parameter("battery", 60)  # kWh
demand = FASTEST * sympy.Min(1, 5 * (1 - charge))
car.flow({charge: demand * car.input("share", continuous=True) / battery})
car.output("demand", value=demand)
car.when(charge >= FULL, remove=True, name="leave")

bank = ha.Aggregate("bank")
asked, energy = bank.input("asked", continuous=True, many=True), bank.state("energy", 0)
share = CONNECTION / sympy.Max(asked, CONNECTION)
bank.flow({energy: bank.define("power", asked * share)})
bank.output("share", value=share)

site = ha.Scheme("site")
road, grid = site.add(ha.parts.source(rate=2.5), "road"), site.add(bank)
cars = site.add_population(car, charge=ha.uniform(0.1, 0.5), battery=ha.uniform(40, 90))
site.connect(road["out"], cars.new)
site.connect(cars["demand"], grid["asked"])
site.connect(grid["share"], cars["share"])

run = ha.simulate(site, until=10, seed=2)
stays = run.members("car").eval("removed - created")
print(f"{run.counts['car.leave']} cars took {stays.mean():.2f} h on average")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
run.plot("car[*].charge", ax=top, events=False)
run.plot("bank.asked", "bank.power", ax=bottom, events=False)
figure.savefig("chargers.png")
print("wrote chargers.png")
