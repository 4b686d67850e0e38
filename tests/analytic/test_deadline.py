import contextlib
import cProfile
import pstats
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy

import hybridagg as ha
from hybridagg.analytic.deadline import within


def spin():
    """Ends only by a deadline, and never returns from SymPy."""
    sympy.factorint(sympy.nextprime(10**40) * sympy.nextprime(10**50), use_ecm=False)


def overdue():
    return pytest.raises(ha.NotSolvable, match="deadline")


def test_deadline_ends_a_call_into_sympy_in_any_thread():
    def work():
        with overdue(), within(0.02, "the answer"):
            spin()

    work()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


def test_deadline_ends_a_call_into_mpmath_and_leaves_its_precision():
    before = mpmath.mp.prec
    with overdue(), within(0.02, "the answer"), mpmath.workdps(50):
        mpmath.fprod(mpmath.mpf(1) for _ in range(10**12))
    assert mpmath.mp.prec == before


def test_deadline_waits_for_an_import_and_a_finalizer(tmp_path, monkeypatch):
    finished = []

    class Slow:
        def __del__(self):
            finished.append(sympy.nextprime(100))

    (tmp_path / "slow.py").write_text("import time, sympy\ntime.sleep(0.05)\nsympy.nextprime(9)")
    monkeypatch.syspath_prepend(tmp_path)
    with overdue(), within(0.01, "the answer"):
        finished.append(__import__("slow").__name__)
        Slow()
        spin()
    assert finished == ["slow", 101]


def test_deadline_outlasts_a_handler_that_drops_everything():
    with overdue(), within(0.02, "the answer"):
        with contextlib.suppress(BaseException):
            spin()
        spin()


def test_deadline_outlasts_a_handler_that_keeps_what_it_caught():
    kept = []
    with overdue(), within(0.02, "the answer"):
        try:
            spin()
        except BaseException as error:
            kept.append(error)
        spin()
    assert kept


def test_deadline_that_was_met_has_no_later_effect():
    with within(0.01, "the answer"):
        pass
    time.sleep(0.03)
    assert sympy.nextprime(100) == 101


def test_profilers_and_tracers_work_during_and_after_an_analysis(sawtooth):
    calls, before = [], sys.gettrace()
    sys.settrace(lambda frame, *_: calls.append(frame.f_code.co_name))
    try:
        with cProfile.Profile() as profile:
            assert ha.analytic.path(sawtooth, until=1.5).event_times("reset")
            with overdue():
                ha.analytic.path(sawtooth, until=1e9, deadline=0.05)
            sympy.prevprime(100)
    finally:
        sys.settrace(before)
    assert "prevprime" in calls
    assert "prevprime" in pstats.Stats(profile).get_stats_profile().func_profiles
