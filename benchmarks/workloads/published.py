"""Published models: each SBML file in the folder that ``HYBRIDAGG_MODELS`` names.

Each side gives a table of the species at 101 times, and counts as one event. Its error is the
largest there, as a share of each species' peak, from libRoadRunner at a far tighter tolerance.
"""

import itertools
import os
import sys
from pathlib import Path

import numpy as np
import roadrunner
from scipy.integrate import solve_ivp

import hybridagg as ha

from ..contenders import OPTIONS
from ..harness import LADDER, Answer, Contender, Exact, Failed, Match

UNTIL = {7: 500, 56: 300, 140: 21_600, 153: 1000, 494: 100, 496: 100, 597: 96}
"""By the number in BioModels. Any other model runs until 100."""
RIGHT = Exact(events=1, last=0.0, within=1e-6, tolerances=LADDER[2:12])
FAINT = 1e-3
"""The peers' `atol` for each species is their `rtol` times this share of its peak."""


class Published:
    def __init__(self, file):
        self.file, self.peer = file, roadrunner.RoadRunner(str(file))
        digits = file.stem.removeprefix("BIOMD")
        self.until = UNTIL.get(int(digits) if digits.isdigit() else None, 100)
        # No time is round, since at an event the two sides of a jump are both right.
        self.times = np.linspace(0, self.until * 0.999, 101)
        self.peer.integrator.maximum_num_steps = 10**7
        self.states = self.peer.model.getStateVectorIds()
        self.species = [x for x in self.peer.model.getFloatingSpeciesIds() if x in self.states]
        self.peer.integrator.absolute_tolerance = 1e-20
        self.peaks = abs(self.table()).max(axis=0)
        self.peaks[self.peaks == 0] = 1
        self.set_tolerance(1e-13)
        self.right = self.table()

    def set_tolerance(self, tolerance):
        self.peer.integrator.relative_tolerance = tolerance
        self.peer.integrator.absolute_tolerance = FAINT * tolerance
        for name, peak in zip(self.species, self.peaks, strict=True):
            self.peer.integrator.setIndividualTolerance(name, FAINT * tolerance * peak)

    def table(self):
        self.peer.resetAll()
        try:
            return np.array(self.peer.simulate(0, self.times[-1], len(self.times), self.species))
        except RuntimeError as error:
            raise Failed(str(error)) from error

    def judged(self, table):
        return lambda trace: Answer(1, self.error(table()) if trace else 0 * len(table()))

    def error(self, table):
        return float((abs(np.asarray(table) - self.right) / self.peaks).max())

    def ours(self, name):
        model, paths = ha.read_sbml(self.file), [f"amount({x})" for x in self.species]

        def prepare(tolerance):
            options = {"rtol": tolerance, "progress": False, **OPTIONS[name]}
            return self.judged(
                lambda: ha.simulate(model, self.times[-1], **options).at(self.times, paths=paths)
            )

        return Contender(name, prepare, start=1e-6)

    def libroadrunner(self):
        def prepare(tolerance):
            def table():
                if self.peer.integrator.relative_tolerance != tolerance:
                    self.set_tolerance(tolerance)
                return self.table()

            return self.judged(table)

        return Contender("libRoadRunner", prepare, start=1e-8)

    def stretches(self):
        """Between events: the two ends, and a copy of the peer as it is at the first."""
        run = ha.simulate(ha.read_sbml(self.file), self.times[-1], compiled=True, progress=False)
        starts = [0, *(np.unique(run.events["t"]) + 1e-8 * self.until)]
        self.set_tolerance(1e-13)
        self.peer.resetAll()
        for start, end in itertools.pairwise([*starts, self.times[-1]]):
            (copy := roadrunner.RoadRunner()).loadStateS(self.peer.saveStateS())
            yield start, end, copy, self.peer.model.getStateVector()
            self.peer.simulate(start, end, 2)

    def scipy_solver(self, method):
        """With libRoadRunner's compiled rates. It is told each event's time and the state after."""
        places = [self.states.index(x) for x in self.species]
        scales = np.ones(len(self.states))
        scales[places] = self.peaks

        def prepare(tolerance):
            stretches, options = [*self.stretches()], {"atol": FAINT * tolerance * scales}
            options |= {"rtol": tolerance, "method": method}

            def table():
                parts = []
                for start, end, peer, y in stretches:
                    times = self.times[(start <= self.times) & (self.times <= end)]
                    rates = peer.model.getStateVectorRate
                    part = solve_ivp(rates, (start, end), y, t_eval=times, **options)
                    if not part.success:
                        raise Failed(part.message)
                    parts += [part.y[places].T] if len(times) else []
                return np.concatenate(parts)

            return self.judged(table)

        return Contender(f"solve_ivp ({method})", prepare, start=1e-7)


def matches():
    folder = os.environ.get("HYBRIDAGG_MODELS")
    if folder is None:
        print("published: set HYBRIDAGG_MODELS to a folder of SBML files", file=sys.stderr)
    for file in sorted(Path(folder).glob("*.xml")) if folder else ():
        model = Published(file)
        yield Match(file.stem, RIGHT, model.ours("compiled"), model.libroadrunner(), target=2)
        default = model.ours("default")
        for method in ("LSODA", "BDF"):
            yield Match(file.stem, RIGHT, default, model.scipy_solver(method), target=0.5)
