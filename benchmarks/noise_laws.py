"""The bias of noise under default options, on laws that are known exactly.

    python -m benchmarks.noise_laws --seconds 20 [--noise-tol 0.002] [names ...]

The standard error comes from independent runs. A law fails if its bias is beyond the tolerance by
three of those, so a short check shows little.
"""

import argparse
import math
import time

import numpy as np

from tests.noise_laws import LAWS

RUNS = 16
"""The fewest from which a standard error is taken."""


def measure(each, seconds, **options):
    """The relative bias, and its standard error. The runs double in length until time is short."""
    model, length = each.model(), each.length
    each.estimate(model, length, 0, **options)  # which compiles it
    while True:
        began = time.process_time()
        each.estimate(model, length, 0, **options)
        if (time.process_time() - began) * RUNS * 3 > seconds:
            break
        length *= 2
    values, began = [], time.process_time()
    while len(values) < RUNS or time.process_time() - began < seconds:
        values.append(each.estimate(model, length, len(values) + 1, **options) / each.exact - 1)
    return np.mean(values), np.std(values, ddof=1) / math.sqrt(len(values))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=LAWS, help=", ".join(LAWS))
    parser.add_argument("--seconds", type=float, default=20, help="for each law")
    parser.add_argument("--noise-tol", type=float, default=0.002)
    arguments, failures = parser.parse_args(), 0
    print("| law | exact | bias, % | standard error, % |\n|---|---|---|---|")
    for name in arguments.names:
        bias, error = measure(LAWS[name], arguments.seconds, noise_tol=arguments.noise_tol)
        print(f"| {name} | {LAWS[name].exact:.7g} | {100 * bias:+.3f} | {100 * error:.3f} |")
        failures += abs(bias) > arguments.noise_tol + 3 * error
    raise SystemExit(f"{failures} beyond the tolerance" if failures else 0)


if __name__ == "__main__":
    main()
