"""Published models: each SBML file in the folder that ``HYBRIDAGG_MODELS`` names.

Each side gives a table of the species at 101 times, and counts as one event. Its error is the
largest there, as a share of each species' peak, from libRoadRunner at a far tighter tolerance.
"""

import os
import sys
from pathlib import Path

import numpy as np
import roadrunner
from scipy.integrate import solve_ivp

import hybridagg as ha
from hybridagg.engine.scipy import native
from hybridagg.program.codegen.solvers import stored_source

from ..contenders import OPTIONS
from ..harness import LADDER, Answer, Contender, Exact, Failed, Match

UNTIL = {7: 500, 56: 300, 140: 21_600, 153: 1000, 494: 100, 496: 100, 597: 96}
"""By the number in BioModels. Any other model runs until 100."""
RIGHT = Exact(events=1, last=0.0, within=1e-6, tolerances=LADDER[2:12])
COUNT, FINE = 101, 10_001
"""Times in the table, and those at which the peaks are sought, as a dose may be brief."""
FAINT = 1e-3
"""The peers' `atol` for each species is their `rtol` times this share of its peak."""


def judged(table, right, peaks):
    def run(trace):
        found = np.asarray(table())
        return Answer(1, float((abs(found - right) / peaks).max()) if trace else np.nan)

    return run


def peaks_of(table):
    return np.where(table.any(axis=0), abs(table).max(axis=0), 1.0)


class Published:
    def __init__(self, file):
        self.file, self.peer = file, roadrunner.RoadRunner(str(file))
        digits = file.stem.removeprefix("BIOMD")
        self.until = UNTIL.get(int(digits) if digits.isdigit() else None, 100)
        # No time is round, since at an event the two sides of a jump are both right.
        self.times = np.linspace(0, self.until * 0.999, COUNT)
        self.peer.integrator.maximum_num_steps = 10**7
        ruled = set(self.peer.getAssignmentRuleIds())
        self.species = [x for x in self.peer.model.getFloatingSpeciesIds() if x not in ruled]
        self.peer.integrator.absolute_tolerance = 1e-20
        self.peaks = peaks_of(self.table(FINE))
        self.set_tolerance(1e-13)
        self.right = self.table()

    def set_tolerance(self, tolerance):
        self.peer.integrator.relative_tolerance = tolerance
        self.peer.integrator.absolute_tolerance = FAINT * tolerance
        for name, peak in zip(self.species, self.peaks, strict=True):
            self.peer.integrator.setIndividualTolerance(name, FAINT * tolerance * peak)

    def table(self, count=COUNT):
        self.peer.resetAll()
        try:
            return np.array(self.peer.simulate(0, self.times[-1], count, self.species))
        except RuntimeError as error:
            raise Failed(str(error)) from error

    def ours(self, name):
        model, paths = ha.read_sbml(self.file), [f"amount({x})" for x in self.species]

        def prepare(tolerance):
            options = {"rtol": tolerance, "progress": False, **OPTIONS[name]}
            return judged(
                lambda: ha.simulate(model, self.times[-1], **options).at(self.times, paths=paths),
                self.right,
                self.peaks,
            )

        return Contender(name, prepare, start=1e-6)

    def libroadrunner(self):
        def prepare(tolerance):
            def table():
                if self.peer.integrator.relative_tolerance != tolerance:
                    self.set_tolerance(tolerance)
                return self.table()

            return judged(table, self.right, self.peaks)

        return Contender("libRoadRunner", prepare, start=1e-8)


class Stretches:
    """A model for ``solve_ivp``, which is spared all events: it is told where each stretch begins.

    Those states, the right answer and the rates as machine code all come from hybridagg.
    """

    def __init__(self, file, times):
        simulation = ha.Simulation(ha.read_sbml(file), compiled=True, rtol=1e-11, progress=False)
        (kind,), driver = simulation.program.kinds, simulation._driver
        self.times, self.n, self.starts = times, len(kind.form.rates), []
        driver.world.until, last = times[-1], None
        while not driver.spend(driver._advance, 1):
            z, now = driver.cells()[0][0], driver.world.aggregates[0].time
            held = driver.world.firings, z[self.n :].tobytes()  # a NaN would never equal itself
            if held != last:
                self.starts.append((now, z))
                last = held
        simulation.advance(times[-1])
        states = {x: k for x, k in simulation.program.layouts[0][0].states.items() if k < self.n}
        run = simulation.result()
        self.right = run.at(times, paths=states).to_numpy()
        self.peaks = peaks_of(run.at(np.linspace(0, times[-1], FINE), paths=states).to_numpy())
        self.places = [*states.values()]
        self.store = native._compiled(
            stored_source([*map(kind.cells.value, kind.form.rates.values())])
        )

    def rates_from(self, z):
        cells, out, n, store = z.copy(), np.zeros(self.n), self.n, self.store
        addresses = cells.ctypes.data, out.ctypes.data

        def rates(t, y):
            cells[:n] = y
            store(t, *addresses)
            return out.copy()

        return rates

    def solver(self, method):
        scales = np.ones(self.n)
        scales[self.places] = self.peaks
        ends = [*(start for start, _ in self.starts[1:]), np.nextafter(self.times[-1], np.inf)]

        def prepare(tolerance):
            options = {"method": method, "rtol": tolerance, "atol": FAINT * tolerance * scales}

            def follow(start, z, end):
                times = self.times[(start <= self.times) & (self.times < end)]
                rates, y = self.rates_from(z), z[: self.n]
                part = solve_ivp(rates, (start, end), y, t_eval=times, **options)
                if not part.success:
                    raise Failed(part.message)
                return np.reshape(part.y, (self.n, -1))[self.places].T

            spans = [(t, z, end) for (t, z), end in zip(self.starts, ends, strict=True) if end > t]
            return judged(
                lambda: np.concatenate([follow(*each) for each in spans]), self.right, self.peaks
            )

        return Contender(f"solve_ivp ({method})", prepare, start=1e-7)


def matches():
    folder = os.environ.get("HYBRIDAGG_MODELS")
    if folder is None:
        print("published: set HYBRIDAGG_MODELS to a folder of SBML files", file=sys.stderr)
    for file in sorted(Path(folder).glob("*.xml")) if folder else ():
        model = Published(file)
        yield Match(file.stem, RIGHT, model.ours("compiled"), model.libroadrunner(), target=2)
        default, stretches = model.ours("default"), Stretches(file, model.times)
        for method in ("LSODA", "BDF"):
            yield Match(file.stem, RIGHT, default, stretches.solver(method), target=0.5)
