"""A study keeps its runs when it is interrupted, or when a worker dies."""

import math
import os
import signal
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import replace

import joblib
import pandas as pd
import pytest

import hybridagg as ha
from hybridagg import simulation
from hybridagg.experiments import misfit
from hybridagg.experiments.job import Job
from hybridagg.experiments.splitting import Splitting
from hybridagg.experiments.tally import Tally


def lottery(do):
    model = ha.Aggregate("lottery")
    model.parameter("idle", 0)
    model.at(1, jump={model.state("u", 0): ha.uniform()})
    model.at(2, do=do)
    return model


def interrupted_in_call(number, how):
    calls = []

    def do(z):
        calls.append(None)
        if len(calls) == number:
            how()

    return lottery(do)


def give_up():
    raise KeyboardInterrupt


@pytest.fixture
def ctrl_c():
    """A process started in the background inherits an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("complete", [0, 24, 31, 40])
def test_ctrl_c_keeps_every_run_that_was_complete(compiled, complete):
    options = {"until": 3, "seed": 1, "t_eval": [1.5], "compiled": compiled}
    with pytest.raises(ha.Interrupted) as caught:
        ha.replicate(interrupted_in_call(complete + 1, give_up), 1000, **options)
    assert len(caught.value.ensembles) == bool(complete)
    for kept in caught.value.ensembles:
        whole = ha.replicate(lottery(id), complete, **options)
        pd.testing.assert_frame_equal(kept.frame, whole.frame)
        pd.testing.assert_frame_equal(kept.sd_path, whole.sd_path, check_exact=True)


def test_the_signal_itself_keeps_the_runs_of_a_sweep(compiled, ctrl_c):
    with pytest.raises(ha.Interrupted) as caught:
        model = interrupted_in_call(203, ctrl_c)
        ha.sweep(model, {"idle": [1, 2, 3]}, until=3, n=200, compiled=compiled)
    assert [len(each) for each in caught.value.ensembles] in ([200, 2], [200, 3])


def test_runs_of_a_dead_worker_are_repeated_and_one_that_keeps_dying_is_named(tmp_path):
    whole = ha.replicate(lottery(id), 40, until=3, seed=1).frame
    once, always, scar = whole["u"][10], whole["u"][30], tmp_path / "scar"

    def do(z):
        if z["u"] == always or (z["u"] == once and not scar.exists()):
            scar.touch()
            os._exit(1)

    with pytest.raises(ha.SimulationError, match=r"died 3 times, at replication 30\.") as caught:
        ha.replicate(lottery(do), 40, until=3, seed=1, n_jobs=2)
    (kept,) = caught.value.ensembles
    assert len(kept) == 30
    pd.testing.assert_frame_equal(kept.frame, whole[: len(kept)])


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("is_stuck", [False, True])
def test_ctrl_c_keeps_the_complete_runs_of_all_workers(backend, is_stuck, ctrl_c, tmp_path):
    draws = ha.replicate(lottery(id), 3000, until=3, seed=1).frame["u"]
    parent, slow, last = os.getpid(), draws[90] * is_stuck, draws[150]

    def do(z):
        if z["u"] == slow:
            while not (tmp_path / "over").exists():
                time.sleep(0.02)
        elif z["u"] == last:
            (tmp_path / "seen").write_text(" ".join(x.name for x in tmp_path.glob("0.*")))
            for process in {parent, os.getpid()}:
                os.kill(process, signal.SIGINT)
        (tmp_path / f"{z['u']:.12f}").touch()

    with joblib.parallel_config(backend, n_jobs=2), pytest.raises(ha.Interrupted) as caught:
        ha.replicate(lottery(do), 3000, until=3, seed=1, t_eval=[1.5])
    (tmp_path / "over").touch()
    (kept,) = caught.value.ensembles
    found = kept.frame["u"].dropna()
    assert found.equals(draws[found.index]) and len(kept) < 3000
    assert len(kept.failures) == len(kept) - len(found) and (90 in found.index) != is_stuck
    # The runs before the one that is stuck, in its own batch, cannot be had.
    lost = set((tmp_path / "seen").read_text().split()) - {f"{u:.12f}" for u in found}
    assert lost <= {f"{u:.12f}" for u in draws[80:90] if is_stuck}


def test_backend_multiprocessing_gives_the_same_runs(geiger):
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        shared = ha.replicate(geiger, 4, until=3, seed=1)
    assert shared.firsts.equals(ha.replicate(geiger, 4, until=3, seed=1).firsts)


def test_ctrl_c_keeps_the_best_values_of_a_fit(compiled, decay, monkeypatch):
    data, runs = {"t": [1, 2, 3], "x": [1, 0.5, 0.25]}, []

    def run_with(*arguments):
        runs.append(give_up() if len(runs) == 4 else simulation.run_with(*arguments))
        return runs[-1]

    with monkeypatch.context() as patch, pytest.raises(ha.Interrupted) as caught:
        patch.setattr(misfit, "run_with", run_with)
        ha.fit(decay, data, {"k": 0.1}, compiled=compiled)
    assert abs(caught.value.values["k"] - math.log(2)) < 0.4
    again = ha.fit(decay, data, pd.Series(caught.value.values), compiled=compiled)
    assert again.values["k"] == pytest.approx(math.log(2))


def test_ctrl_c_keeps_the_runs_of_threads_and_stops_them(geiger, monkeypatch):
    add, ended, run = Tally.add, threading.Semaphore(0), Job.run
    endless = threading.Event()

    def interrupt(tally, results):
        add(tally, results)
        endless.wait(10)
        give_up()

    def watched(job, replications, *others):
        if replications[0] > 0:
            job = replace(job, until=1e11)
            endless.set()
        try:
            return run(job, replications, *others)
        except CancelledError:
            ended.release()
            raise

    monkeypatch.setattr(Tally, "add", interrupt)
    monkeypatch.setattr(Job, "run", watched)
    with pytest.raises(ha.Interrupted) as caught:
        ha.replicate(geiger, 3, until=5, seed=1, compiled=True, n_jobs=2)
    assert len(caught.value.ensembles[0]) == 1
    assert ended.acquire(timeout=10)


def test_ctrl_c_keeps_the_repeats_of_a_rare_event(geiger, monkeypatch):
    repeats, calls = Splitting.repeats, []

    def counted(*arguments):
        calls.append(give_up() if len(calls) == 3 else None)
        return repeats(*arguments)

    monkeypatch.setattr(Splitting, "repeats", counted)
    with pytest.raises(ha.Interrupted) as caught:
        ha.rare_event(geiger, "click", 0.5, importance="rate", seed=1, compiled=True)
    assert caught.value.estimate.repeats == 16
    assert caught.value.estimate.p == pytest.approx(1 - math.exp(-0.5), rel=0.1)


@pytest.mark.parametrize("study", [ha.simulate, lambda m, **rest: ha.replicate(m, 3, **rest)])
def test_time_limit_is_no_failure_of_a_run(study, compiled):
    def expire(*_):
        raise TimeoutError

    model = interrupted_in_call(1, lambda: signal.raise_signal(signal.SIGTERM))
    before = signal.signal(signal.SIGTERM, expire)
    try:
        with pytest.raises(TimeoutError):
            study(model, until=3, compiled=compiled)
    finally:
        signal.signal(signal.SIGTERM, before)


def test_function_that_cannot_reach_a_worker_is_named():
    lock = threading.Lock()
    with pytest.raises(ha.ModelError, match=r"cannot be sent.*lock.*threading"):
        ha.replicate(lottery(lambda z: lock), 4, until=3, n_jobs=2)
