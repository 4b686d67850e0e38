"""A request past a limit is refused before it takes memory."""

import itertools
import tracemalloc

import numpy as np
import pytest

import hybridagg as ha

MANY = range(10**10)


def crowd(model, *counts):
    for count in counts:
        scheme = ha.Scheme("crowd")
        scheme.add_many(model, count, "member")
        model = scheme
    return model


REQUESTS = {
    "runs": lambda m: ha.replicate(m, 10**12, 1),
    "runs of verify": lambda m: ha.verify(m, 1, n=10**12, against={"rate": 1}),
    "runs of a sweep": lambda m: ha.sweep(m, {"rate": range(1000)}, 1, n=10**7),
    "columns": lambda m: ha.replicate(crowd(m, 100), 10**7, 1),
    "axis": lambda m: ha.sweep(m, {"rate": range(10**30)}, 1),
    "endless axis": lambda m: ha.sweep(m, {"rate": itertools.repeat(1)}, 1),
    "grid": lambda m: ha.sweep(m, dict.fromkeys("abcde", range(100)), 1),
    "t_eval": lambda m: ha.replicate(m, 2, 1, t_eval=MANY),
    "broadcast t_eval": lambda m: ha.replicate(m, 2, 1, t_eval=np.broadcast_to(0.5, 10**10)),
    "run.at": lambda m: ha.simulate(m, 1).at(MANY),
    "add_many": lambda m: crowd(m, 10**10),
    "nested add_many": lambda m: ha.simulate(crowd(m, 10**4, 10**4, 10**4), 1),
    "vector": lambda m: m.state("x", MANY),
    "override": lambda m: ha.simulate(m, 1, initial={"rate": MANY}),
    "at": lambda m: m.at(MANY),
    "table": lambda m: ha.table(MANY, MANY),
}


@pytest.mark.parametrize("request_of", REQUESTS.values(), ids=REQUESTS)
def test_huge_request_is_refused(geiger, request_of):
    ha.simulate(geiger, 1, compiled=False).at(0)  # for the imports
    tracemalloc.start()
    try:
        with pytest.raises(ha.ModelError, match="which is the limit"):
            request_of(geiger)
        assert tracemalloc.get_traced_memory()[1] < 5e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "declare",
    [
        lambda model, tiny: model.every(1e-300, name="tick"),
        lambda model, tiny: model.every(2 * tiny, start=0, name="tick"),
        lambda model, tiny: model.every(ha.exponential(1 / tiny), name="tick"),
        lambda model, tiny: model.at_rate(1 / tiny, name="tick"),
    ],
)
def test_event_that_would_fire_without_end_is_refused(compiled, declare):
    model = ha.Aggregate("model")
    declare(model, model.parameter("tiny", 1))
    options = {"parameters": {"member[*].tiny": [1, 1e-20]}, "compiled": compiled}
    with pytest.raises(ha.ModelError, match=r"'tick'.*firings"):
        ha.simulate(crowd(model, 2), 1, **options)
    with pytest.raises(ha.ModelError, match=r"'tick'.*firings"):
        ha.replicate(crowd(model, 2), 3, 1, **options)


@pytest.mark.parametrize("option", ["dt", "max_step"])
@pytest.mark.parametrize("stop", [False, True])
def test_step_that_would_never_arrive_is_refused(simulate, option, stop):
    model = ha.Aggregate("model")
    x = model.state("x", 0)
    model.flow({x: -x}, noise={x: 1})
    model.crossing(x - 1, stop=stop)
    with pytest.raises(ha.ModelError, match=f"{option}=1e-15.*steps"):
        simulate(model, 1, **{option: 1e-15})


def test_huge_until_may_wait_for_a_stop(simulate, fuse):
    fuse.every(0.3, name="tick")
    assert simulate(fuse, until=1e300).counts["tick"] == 3


@pytest.mark.parametrize("warmup", [2, 3])
def test_warmup_must_end_before_the_run(compiled, sawtooth, warmup):
    options = {"t0": 5, "until": 7, "warmup": warmup, "compiled": compiled}
    with pytest.raises(ha.ModelError, match="nothing to measure"):
        ha.simulate(sawtooth, **options)
    with pytest.raises(ha.ModelError, match="nothing to measure"):
        ha.replicate(sawtooth, 2, **options)
