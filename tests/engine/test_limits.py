"""Past a limit, the error names the option and keeps what was computed."""

import tracemalloc

import pytest

import hybridagg as ha


@pytest.fixture
def drain():
    """Serves all its jobs at t = 1."""
    drain = ha.Aggregate("drain")
    jobs = drain.state("jobs", 20_000)
    drain.when((ha.t >= 1) & (jobs > 0), jump={jobs: jobs - 1})
    return drain


def test_too_many_firings_in_one_instant_name_max_firings(simulate, drain):
    with pytest.raises(ha.ZenoError, match="max_firings") as caught:
        simulate(drain, until=2, max_firings=500)
    assert caught.value.time == 1
    assert caught.value.run.final["jobs"] == 19_500


def test_drain_of_exactly_max_firings_ends(simulate, drain):
    assert simulate(drain, until=2, max_firings=20_000, record=False).final["jobs"] == 0


def test_full_recording_names_max_record_and_is_kept(simulate, sawtooth):
    with pytest.raises(ha.SimulationError, match="max_record") as caught:
        simulate(sawtooth, until=1e6, max_record=1e5)
    run = caught.value.run
    assert 100 < run.t_end < 1e4
    assert list(run.event_times("reset")[:100]) == list(range(1, 101))
    assert run.at(50.25)["x"] == 0.25


def test_unrecorded_run_needs_no_more_memory_for_more_events(simulate, geiger):
    def peak(until):
        tracemalloc.start()
        try:
            simulate(geiger, until, initial={"rate": 1e4}, record=False, seed=1, progress=False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    for _ in range(3):  # what is compiled for a first and for a further run is then there
        simulate(geiger, until=1, initial={"rate": 1e4}, record=False)
    few = peak(0.01)
    assert peak(1) < few + 40_000  # half of one number for each event


def nested(model, depth):
    for _ in range(depth):
        outer = ha.Scheme("level")
        outer.add(model, "in")
        model = outer
    return model


def test_schemes_nest_two_hundred_deep_and_no_deeper(simulate, sawtooth):
    assert simulate(nested(sawtooth, 200), until=2.5).final["in." * 200 + "x"] == 0.5
    with pytest.raises(ha.ModelError, match="at most 200 deep"):
        simulate(nested(sawtooth, 201), until=1)
