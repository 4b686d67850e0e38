"""Runs cases of the SBML Test Suite, which is at https://github.com/sbmlteam/sbml-test-suite.

python -m benchmarks.sbml_suite cases/semantic
python -m benchmarks.sbml_suite cases/stochastic --runs 10000
"""

from __future__ import annotations

import argparse
import ast
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import hybridagg as ha

OUT_OF_SCOPE = ("algebraic rule", "fast reaction", "flux balance", "package")
MOST_MISSES = 1
"""Of the times of one output. Even an exact simulator is outside the range now and then."""


class Case:
    def __init__(self, folder: Path, level: str) -> None:
        lines = (folder / f"{folder.name}-settings.txt").read_text().splitlines()
        self.settings = {key: value.strip() for key, _, value in (x.partition(":") for x in lines)}
        self.file = max(folder.glob(f"{folder.name}-sbml-{level}*.xml"))
        self.results = folder / f"{folder.name}-results.csv"

    def listed(self, key: str) -> list[str]:
        return self.settings.get(key, "").replace(",", " ").split()

    def paths(self, model: ha.Aggregate) -> dict[str, str]:
        """By variable. The settings list some that are no species as amounts too."""
        paths = {name: name for name in self.listed("variables")}
        for form in ("amount", "concentration"):
            paths |= {x: f"{form}({x})" for x in self.listed(form) if f"{form}({x})" in model.names}
        return paths

    def times(self) -> np.ndarray:
        start, duration, steps = (float(self.settings[x]) for x in ("start", "duration", "steps"))
        return (start + duration * np.arange(steps + 1) / steps).round(12)

    def expected(self) -> pd.DataFrame:
        """Without its first column, the time."""
        table = pd.read_csv(self.results, skipinitialspace=True).iloc[:, 1:]
        return table.rename(columns=str.strip).astype(float)


def semantic(case: Case, compiled: bool | str) -> str:
    """Each value must be within `absolute` + `relative` times its size. Returns what is not."""
    model, times = ha.read_sbml(case.file), case.times()
    paths = case.paths(model)
    run = ha.simulate(model, times[-1], seed=1, compiled=compiled, progress=False)
    found = run.at(times, paths=paths.values())
    absolute, relative = float(case.settings["absolute"]), float(case.settings["relative"])
    for (name, path), (_, wanted) in zip(paths.items(), case.expected().items(), strict=True):
        is_near = np.isclose(found[path], wanted, relative, absolute, equal_nan=True)
        for k in np.flatnonzero(~is_near):
            return f"{name} is {found[path].iloc[k]:g} at t={times[k]:g}, not {wanted[k]:g}"
    return ""


def stochastic(case: Case, runs: int) -> str:
    """The suite's statistics Z, of the mean, and Y, of the variance, must be within its ranges."""
    model, times = ha.read_sbml(case.file, stochastic=True), case.times()
    paths, expected = case.paths(model), case.expected()
    ensemble = ha.replicate(model, runs, times[-1], seed=1, t_eval=times, progress=False)
    tables = [ensemble.at(time) for time in times]
    for output in case.listed("output"):
        name, _, statistic = output.rpartition("-")
        values = np.array([table[paths[name]] for table in tables])
        mean, sd = expected[f"{name}-mean"].to_numpy(), expected[f"{name}-sd"].to_numpy()
        varies, errors = sd > 0, values - mean[:, None]
        if not np.allclose(errors[~varies], 0, atol=1e-5):
            return f"{name} is not at its one possible value"
        errors = errors[varies] / sd[varies, None]
        z, y = errors.mean(1) * runs**0.5, ((errors**2).mean(1) - 1) * (runs / 2) ** 0.5
        scores = z if statistic == "mean" else y
        low, high = ast.literal_eval(case.settings[f"{statistic}Range"])
        if (misses := np.sum((scores < low) | (scores > high))) > MOST_MISSES:
            return f"{output} is outside its range {misses} times, by up to {abs(scores).max():.1f}"
    return ""


def judge(case: Case, options: argparse.Namespace) -> tuple[str, str]:
    try:
        if "meanRange" in case.settings:
            fault = stochastic(case, options.runs)
        else:
            fault = semantic(case, options.compiled or "auto")
    except Exception as error:
        is_named = isinstance(error, ha.ModelError) and any(x in str(error) for x in OUT_OF_SCOPE)
        return "refused" if is_named else "failed", f"{type(error).__name__}: {error}"
    return "failed" if fault else "passed", fault


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="it holds a numbered folder for each case")
    parser.add_argument("cases", type=int, nargs="*", help="by default, all")
    parser.add_argument("--level", default="l", help="such as l2v4; by default each case's latest")
    parser.add_argument("--runs", type=int, default=10_000, help="of a stochastic case")
    parser.add_argument("--compiled", action="store_true", help="for the semantic cases")
    options, tally = parser.parse_args(), Counter[str]()
    for folder in sorted(options.folder.glob("[0-9]*")):
        is_chosen = not options.cases or int(folder.name) in options.cases
        if is_chosen and any(folder.glob(f"*-sbml-{options.level}*.xml")):
            verdict, reason = judge(Case(folder, options.level), options)
            tally[verdict] += 1
            if reason:
                print(folder.name, verdict, reason, flush=True)
    print(", ".join(f"{tally[each]} {each}" for each in ("passed", "refused", "failed")))
    return int(tally["failed"] > 0 or not tally)


if __name__ == "__main__":
    sys.exit(main())
