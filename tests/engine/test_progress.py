"""A bar is for someone who is watching."""

import sys

import pytest

import hybridagg as ha
from hybridagg.engine import progress


@pytest.fixture(params=["run", "study"])
def work(request, geiger, compiled, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if request.param == "run":
        return lambda **options: ha.simulate(geiger, 3000, compiled=compiled, **options)
    return lambda **options: ha.replicate(geiger, 5, 1, compiled=compiled, **options)


def test_no_bar_is_written_to_a_log(work, capsys):
    work()
    assert capsys.readouterr().err == ""


def test_bar_that_is_asked_for_is_written_to_a_log_at_both_ends(work, capsys):
    work(progress=True)
    assert capsys.readouterr().err.count("%|") == 2


def test_bar_appears_in_a_terminal(work, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    work()
    assert "100%" in capsys.readouterr().err
