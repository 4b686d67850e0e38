"""An input that sums its links, their weights, slices of instances, and sparse products."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sympy
from pytest import approx

import hybridagg as ha

START, WEIGHTS = np.array([1.0, 2.0, 4.0]), np.array([0.5, -1.0, 2.0])


@pytest.fixture(scope="module")
def node():
    node = ha.Aggregate("node")
    x, u = node.state("x", 1), node.input("u", continuous=True, many=True)
    node.flow({x: u - x})
    node.output("x", value=x)
    node.define("channels", u.count)
    return node


@pytest.fixture(scope="module")
def star(node):
    """The leaves decay as exp(-t), so the hub, from 0, is 6.5 t exp(-t)."""
    star = ha.Scheme("star")
    leaves, hub = star.add_many(node, 3, "leaf", x=START), star.add(node, "hub", x=0)
    star.connect_many(leaves["x"], hub["u"], weight=WEIGHTS)
    return star


def test_input_reads_the_weighted_sum_and_its_count(simulate, star):
    final = simulate(star, until=2).final
    assert final["hub.x"] == approx(13 * math.exp(-2), rel=1e-7)
    assert (final["hub.channels"], final["leaf[1].channels"], final["leaf[1].u"]) == (3, 0, 0)


def test_weights_multiply_through_levels_and_survive_flatten(node):
    box = ha.Scheme("box")
    box.connect(box.add(node)["x"], box.output("x"), weight=3)
    top = ha.Scheme("top")
    top.connect_many(top.add_many(box, 2)["x"], top.add(node, "hub")["u"], weight=[2, 5])
    for model in top, top.flatten():
        assert ha.simulate(model, until=0).final["hub.u"] == 21


def test_weights_are_described_tabled_and_saved(star, tmp_path):
    assert "continuous, weight -1" in str(star.describe())
    assert "weight -1 … 2" in star.draw().source
    assert star.coupling().loc[4, 1] == (1, 1, {"weight": 0.5})
    run = ha.simulate(ha.Scheme.from_coupling(star, star.coupling()), until=1)
    run.save(tmp_path / "run.npz")
    assert ha.load(tmp_path / "run.npz").at(0.5)["hub.u"] == approx(6.5 * math.exp(-0.5))


def test_analysis_and_sensitivity_follow_a_sum(star):
    assert ha.analytic.path(star, until=1).at(1)["hub.x"] == sympy.Rational(13, 2) / sympy.E
    slopes = ha.sensitivity(star, until=1, wrt=["leaf[2].x"]).at(1)
    assert slopes.loc["hub.x", "leaf[2].x"] == approx(2 / math.e, rel=1e-6)


def test_signals_can_be_neither_summed_nor_weighted(node, clock):
    scheme = ha.Scheme("scheme")
    clocks, hub = scheme.add_many(clock, 2), scheme.add(node)
    with pytest.raises(ha.ModelError, match="only a continuous link has a weight"):
        scheme.connect(clocks[0]["out"], hub["u"], weight=2)
    scheme.connect_many(clocks["out"], hub["u"])
    with pytest.raises(ha.ModelError, match="Keep that value in a state"):
        ha.simulate(scheme, until=1)


def test_slices_pick_instances_and_paths(node):
    row = ha.Scheme("row")
    nodes = row.add_many(node, 5, x=np.arange(5))
    row.connect_many(nodes[1:][:2]["x"], nodes[3:]["u"], [0, 1, 1], [0, 0, 1])
    top = ha.Scheme("top")
    top.add_many(row, 3, **{"node[1:3].x": 7})
    for model in top, top.flatten():
        final = ha.simulate(model, until=0, initial={"row[1:].node[2:4].x": 9}).final
        assert final["row[:2].node[3:].u"].tolist() == [14, 7, 16, 9]
    with pytest.raises(KeyError, match="has 5 instances"):
        final["row[0].node[5:].u"]


@pytest.mark.parametrize("sparse", [scipy.sparse.csr_array, scipy.sparse.dia_matrix])
def test_sparse_matrix_multiplies_a_vector_state(sparse):
    matrix = np.array([[-2, 1, 0], [0.5, -2, 1], [0, 1, -2]])
    rod = ha.Aggregate("rod")
    u, v = rod.state("u", START), rod.state("v", START)
    rod.flow({u: sparse(matrix) @ u, v: (v.T @ sparse(matrix)).T})
    final = ha.simulate(rod, until=1).final
    assert final["u[1:]"].tolist() == approx((scipy.linalg.expm(matrix) @ START)[1:], rel=1e-7)
    assert final["v"].tolist() == approx(START @ scipy.linalg.expm(matrix), rel=1e-7)


@pytest.mark.parametrize(
    "habit",
    [lambda u: u * (1 - u), sympy.exp, sympy.sin, lambda u: u * u, lambda u: u**2, lambda u: 1 / u],
)
def test_formula_by_element_is_told_what_to_write(habit):
    rod = ha.Aggregate("rod")
    u = rod.state("u", START)
    with pytest.raises(ha.ModelError, match="applyfunc"):
        rod.flow({u: habit(u)})


def test_sensitivity_of_a_large_mean_field_is_refused_by_name(node):
    mean = ha.Aggregate("mean")
    mean.output("value", value=mean.input("total", continuous=True, many=True))
    crowd = ha.Scheme("crowd")
    nodes, hub = crowd.add_many(node, 200), crowd.add(mean)
    crowd.connect_many(nodes["x"], hub["total"])
    crowd.connect_many(hub["value"], nodes["u"])
    with pytest.raises(ha.ModelError, match="sensitivities"):
        ha.sensitivity(crowd, until=1, wrt=["node[0].x"])


def test_count_of_an_input_does_not_hinder_sympy_and_needs_a_sum():
    a = ha.Aggregate("a")
    total, plain = a.input("total", continuous=True, many=True), a.input("plain")
    for contact in total, plain:
        assert sympy.Mod(contact + 8, 7).subs(contact, 3) == 4
    with pytest.raises(ha.ModelError, match="'plain' has no count"):
        a.on(plain, jump={a.state("x", 0): plain / plain.count})
