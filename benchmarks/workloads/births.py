"""Births and deaths: a Markov jump process with no flow, which is Gillespie's own ground."""

import math

import rebop

import hybridagg as ha

from ..contenders import ours
from ..harness import Answer, Contender, Expected, Failed, Match

BIRTH_RATE, DEATH_RATE, EVENTS = 10.0, 0.1, 1_000_000
MEAN = round(BIRTH_RATE / DEATH_RATE)
UNTIL = EVENTS / (2 * BIRTH_RATE)


def checked(events, population):
    """The population has a Poisson law."""
    if abs(population - MEAN) > 4 * math.sqrt(MEAN):
        raise Failed(f"the population ends at {population}, far from {MEAN}")
    return Answer(events)


def model():
    colony = ha.Aggregate("colony")
    n = colony.state("n", MEAN)
    colony.at_rate(BIRTH_RATE, jump={n: n + 1}, name="birth")
    colony.at_rate(DEATH_RATE * n, jump={n: n - 1}, name="death")
    return colony


def for_rebop(tolerance):
    # rebop does not count events, so each death leaves a token. The births follow from the balance.
    colony = rebop.Gillespie()
    colony.add_reaction(BIRTH_RATE, [], ["n"])
    colony.add_reaction(DEATH_RATE, ["n"], ["dead"])

    def run(trace):
        result = colony.run({"n": MEAN}, tmax=UNTIL, nb_steps=1, rng=1)
        population, deaths = int(result["n"].values[-1]), int(result["dead"].values[-1])
        return checked(2 * deaths + population - MEAN, population)

    return run


def matches():
    # The count's standard deviation is 0.14% of its mean.
    expected = Expected(EVENTS, within=0.006)
    compiled = ours("compiled", model, UNTIL, answer=lambda r: checked(r.n_events, r.final["n"]))
    return [Match("births", expected, compiled, Contender("rebop", for_rebop), target=0.3)]
