"""Run generators of random models, and print the seeds that fail."""

import argparse
import itertools
import math
import multiprocessing
import signal
import sys
import time
import traceback
from collections import Counter

from . import generators


def serve(pipe, checks, compiled):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pipe.send(None)
        name, seed = pipe.recv()
        try:
            checks[name](seed, compiled=compiled)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # pytest's failures are no `Exception`
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(f"{type(error).__name__}: {error} ({place.filename}:{place.lineno})")
        else:
            pipe.send(None)


class Worker:
    """A process of its own, so that a model which hangs or crashes costs only its seed."""

    def __init__(self, checks, compiled):
        self.arguments, self.process = (checks, compiled), None

    def fault(self, name, seed, limit):
        """What went wrong with this model, or None."""
        if self.process is None:
            self.pipe, theirs = multiprocessing.Pipe()
            self.process = multiprocessing.Process(target=serve, args=(theirs, *self.arguments))
            self.process.start()
            theirs.close()
        self.pipe.recv()  # it is ready, so the time of its imports does not count
        self.pipe.send((name, seed))
        try:
            if self.pipe.poll(limit):
                return self.pipe.recv()
            fault = f"no answer within {limit:g} s"
        except EOFError:
            self.process.join()
            fault = f"the process died with the code {self.process.exitcode}"
        self.close()
        return fault

    def close(self):
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None


def main(checks, arguments=None):
    parser = argparse.ArgumentParser("python -m tests.generators", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="generator", help=f"of {', '.join(checks)}; by default all")
    add("--first", type=int, default=0, help="the first seed (0)")
    add("--seeds", type=int, help="how many for each generator (100, or no end with --seconds)")
    add("--seconds", type=float, default=math.inf, help="start no further seed after this long")
    add("--limit", type=float, default=60, help="the seconds allowed for one model (60)")
    add("--compiled", action="store_true", help="run the models as machine code")
    given = parser.parse_args(arguments)
    for name in set(given.names) - set(checks):
        parser.error(f"there is no generator {name!r}. Choose from {', '.join(checks)}.")
    count = 100 if given.seeds is None and given.seconds == math.inf else given.seeds
    failed, tried = {name: [] for name in given.names or checks}, Counter()
    worker, end = Worker(checks, given.compiled), time.monotonic() + given.seconds
    try:
        for seed in itertools.islice(itertools.count(given.first), count):
            for name in failed:
                if fault := worker.fault(name, seed, given.limit):
                    failed[name].append(seed)
                    print(f"{name} {seed}: {fault}", flush=True)
                tried[name] += 1
            if time.monotonic() >= end:
                break
    except KeyboardInterrupt:
        print()
    finally:
        worker.close()
    for name, seeds in failed.items():
        print(f"{name}: {len(seeds)} of {tried[name]} from seed {given.first} failed", *seeds)
    return int(any(failed.values()))


if __name__ == "__main__":
    sys.exit(main(generators()))
