"""Chemical reactions by mass action: Vilar's genetic oscillator, and random networks."""

import math
from collections import Counter
from functools import partial

import numpy as np

import hybridagg as ha

from ..contenders import ours
from ..harness import Answer, Contender, Expected, Match, require

# A reaction is its rate constant, its reactants and its products. No reactant appears twice.
VILAR = [
    (rate, reactants.split(), products.split())
    for rate, reactants, products in [
        (1, "Da A", "DaA"),
        (1, "Dr A", "DrA"),
        (50, "DaA", "Da A"),
        (100, "DrA", "Dr A"),
        (50, "Da", "Da Ma"),
        (0.01, "Dr", "Dr Mr"),
        (500, "DaA", "DaA Ma"),
        (50, "DrA", "DrA Mr"),
        (50, "Ma", "Ma A"),
        (5, "Mr", "Mr R"),
        (2, "A R", "C"),
        (1, "C", "R"),
        (10, "Ma", ""),
        (0.5, "Mr", ""),
        (1, "A", ""),
        (0.2, "R", ""),
    ]
]
VILAR_START = {"Da": 1, "Dr": 1} | dict.fromkeys(["DaA", "DrA", "Ma", "Mr", "A", "R", "C"], 0)
COPIES = 100


def network(size):
    """Return the initial amounts, and `size` reactions in pairs that undo each other."""
    rng = np.random.default_rng(1)
    species, reactions = [f"S{i}" for i in range(size // 3)], []
    for order, pairs in (1, size // 6), (2, size // 3):
        for _ in range(pairs):
            chosen = [species[i] for i in rng.choice(len(species), 2 * order, replace=False)]
            left, right = chosen[:order], chosen[order:]
            rate = rng.uniform(0.5, 1.5) / COPIES ** (order - 1)
            reactions += [(rate, left, right), (rate, right, left)]
    return dict.fromkeys(species, COPIES), reactions


def events_per_time(reactions):
    """Equal amounts are in detailed balance, and the species are all but uncorrelated there."""
    return sum(rate * COPIES ** len(reactants) for rate, reactants, _ in reactions)


def model(start, reactions):
    cell = ha.Aggregate("cell")
    amount = {name: cell.state(name, value) for name, value in start.items()}
    for rate, reactants, products in reactions:
        change = Counter(products)
        change.subtract(reactants)
        jump = {amount[name]: amount[name] + step for name, step in change.items() if step}
        cell.at_rate(rate * math.prod(amount[name] for name in reactants), jump=jump)
    return cell


def for_rebop(start, reactions, until, tolerance):
    """rebop does not count events, so an untimed run with the same seed leaves a token for each."""
    import rebop

    # It warns of a species that is in no reaction.
    start = {name: start[name] for _, left, right in reactions for name in left + right}

    def solver(*token):
        system = rebop.Gillespie()
        for rate, reactants, products in reactions:
            system.add_reaction(rate, reactants, [*products, *token])
        return partial(system.run, start, tmax=until, nb_steps=1, rng=1, sparse=True)

    counted, plain, watched = solver("token")(), solver(), list(start)[-1]
    events, amount = int(counted["token"].values[-1]), counted[watched].values[-1]

    def run(trace):
        same = plain(var_names=[watched])[watched].values[-1] == amount
        require(same, "the run that counts the events took another path")
        return Answer(events)

    return run


def match(label, start, reactions, until, expected, conserved, target):
    """Each list of species in `conserved` must keep its total."""

    def answer(run):
        for names in conserved:
            gain = sum(run.final[name] - start[name] for name in names)
            require(gain == 0, f"the total of {names} changes by {gain}")
        return Answer(run.n_events)

    compiled = ours("compiled", partial(model, start, reactions), until, answer=answer)
    peer = Contender("rebop, sparse", partial(for_rebop, start, reactions, until))
    return Match(label, expected, compiled, peer, target)


def vilar():
    expected = Expected(5.4e6, within=0.05)
    genes = [["Da", "DaA"], ["Dr", "DrA"]]
    return [match("Vilar", VILAR_START, VILAR, 2000, expected, genes, target=1)]


def net(size, target):
    (start, reactions), until = network(int(size)), 30
    expected = Expected(until * events_per_time(reactions), within=0.015)
    return [match(f"net {size}", start, reactions, until, expected, [list(start)], float(target))]
