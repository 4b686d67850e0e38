import sys
import time

import pytest

import hybridagg as ha
from hybridagg.analytic.deadline import within


def spin():
    while True:
        time.sleep(0.001)


def test_deadline_that_lands_in_a_finalizer_is_raised_again_and_not_printed(monkeypatch):
    class Slow:
        def __del__(self):
            spin()

    reported = []
    monkeypatch.setattr(sys, "unraisablehook", reported.append)
    with pytest.raises(ha.NotSolvable, match="deadline"), within(0.05, "the answer"):
        Slow()
        spin()
    assert reported == []
