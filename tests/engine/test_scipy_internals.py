"""If one of these fails, SciPy has changed what `engine/scipy/internals.py` relies on."""

import cloudpickle
import numpy as np
import pytest
import scipy.sparse
from scipy.integrate import BDF, DOP853, LSODA, RK23, RK45, Radau

from hybridagg.engine.scipy import internals
from hybridagg.engine.scipy.matrices import Algebra, Band

MATRIX = np.array([[-1.0, 2.0], [-3.0, -0.5]])
START = np.array([1.0, 2.0])
EXPLICIT = [RK23, RK45, DOP853]


def rates(t, y):
    return MATRIX @ y


def stepped(cls, **options):
    solver = cls(rates, 0.0, START, 100.0, **{"first_step": 0.01} | options)
    solver.step()
    return solver


@pytest.mark.parametrize("cls", EXPLICIT)
def test_restarted_solver_steps_like_a_new_one(cls):
    used = cls(lambda t, y: -y, 5.0, np.ones(2), 100.0)
    used.step()
    internals.restart(used, 0.0, START, rates(0.0, START), 0.01)
    internals.call_directly(used, rates)
    used.step()
    new = stepped(cls)
    assert (used.t, *used.y) == (new.t, *new.y)


@pytest.mark.parametrize("cls", [*EXPLICIT, Radau, BDF])
def test_solver_heeds_a_new_atol(cls):
    loose = {"rtol": 1e-12, "atol": 1.0, "first_step": 0.1}
    solver = cls(rates, 0.0, START, 100.0, **loose)
    internals.set_atol(solver, np.full(2, 1e-12))
    solver.step()
    assert solver.t < stepped(cls, **loose).t


@pytest.mark.parametrize("cls", [*EXPLICIT, Radau, BDF])
def test_solver_heeds_a_new_max_step(cls):
    solver = stepped(cls)
    internals.set_max_step(solver, 1e-4)
    solver.step()
    assert solver.step_size == pytest.approx(1e-4)


@pytest.mark.parametrize("cls", EXPLICIT)
def test_explicit_solver_takes_the_proposed_step(cls):
    solver = stepped(cls, first_step=1e-4)
    proposed = internals.proposed_step(solver)
    solver.step()
    assert solver.step_size == pytest.approx(proposed)
    internals.propose_step(solver, 3e-5)
    solver.step()
    assert solver.step_size == pytest.approx(3e-5)


def test_dop853_weighs_the_error_of_a_decay_by_its_end():
    options = {"rtol": 0.1, "atol": 0.0, "first_step": 2.0}
    plain, weighed = (DOP853(lambda t, y: -y, 0.0, START, 100.0, **options) for _ in range(2))
    internals.weigh_errors_by_end(weighed)
    plain.step()
    weighed.step()
    assert weighed.t == plain.t == 2.0
    ratio = internals.proposed_step(weighed) / internals.proposed_step(plain)
    assert ratio == pytest.approx(np.exp(-2.0) ** (1 / 8), rel=1e-2)


def test_lsoda_proposes_its_last_step():
    solver = stepped(LSODA)
    assert internals.proposed_step(solver) == solver.step_size


def test_stages_of_dop853_run_from_the_start_of_its_step_to_the_end():
    solver = stepped(DOP853)
    stages = internals.stage_rates(solver)
    assert stages.shape == (13, 2)
    assert internals.step_start(solver) == pytest.approx(START)
    assert stages[0] == pytest.approx(MATRIX @ START)
    assert stages[-1] == pytest.approx(MATRIX @ solver.y)


def test_nested_terms_give_the_dense_output():
    solver, s = stepped(DOP853, first_step=0.3), 0.3
    dense = solver.dense_output()
    weights = np.cumprod([s, 1 - s, s, 1 - s, s, 1 - s, s])
    value = START + weights @ internals.nested_terms(dense)
    assert value == pytest.approx(dense(s * solver.t), rel=1e-13)


def test_copy_of_dop853_gives_the_same_dense_output():
    solver = stepped(DOP853)
    copy = cloudpickle.loads(cloudpickle.dumps(solver))
    internals.rejoin_stages(copy)
    solver.step()
    copy.step()
    middle = (solver.t_old + solver.t) / 2
    assert copy.dense_output()(middle).tolist() == solver.dense_output()(middle).tolist()


def test_dense_output_of_radau_is_a_cubic_from_the_start_of_its_step():
    solver = stepped(Radau)
    dense = solver.dense_output()
    cubic = internals.step_start(solver) + internals.cubic_terms(dense) @ 0.3 ** np.arange(1, 4)
    assert cubic == pytest.approx(dense(0.3 * solver.t), rel=1e-14)


class Linear:
    n = 2

    def __init__(self, form):
        self.form = form

    def band(self):
        return Band([0, 0, 1, 1], [0, 1, 0, 1], 2) if self.form == "band" else None

    def entries(self, t, y):
        return MATRIX.ravel()

    def jacobian(self, t, y, sparse):
        return scipy.sparse.csc_matrix(MATRIX) if sparse else MATRIX


@pytest.mark.parametrize("form", ["dense", "sparse", "band"])
@pytest.mark.parametrize("cls", [Radau, BDF])
def test_solver_steps_alike_with_our_algebra_and_in_a_copy(cls, form):
    solver = cls(rates, 0.0, START, 100.0, first_step=0.01, jac=np.eye(2))
    internals.set_algebra(solver, algebra := Algebra(Linear(form), form == "sparse"))
    solver.step()
    assert algebra.real is not None
    assert solver.y == pytest.approx(stepped(cls, jac=MATRIX).y, rel=1e-13)
    copy = cloudpickle.loads(cloudpickle.dumps(solver))
    solver.step()
    copy.step()
    assert copy.y.tolist() == solver.y.tolist()


def test_last_two_stages_of_dop853_differ_by_the_jacobian_times_their_states():
    solver = stepped(DOP853, first_step=0.5, rtol=0.1)
    in_rates, in_states = internals.stage_gaps(DOP853) @ internals.stage_rates(solver)
    assert in_rates == pytest.approx(MATRIX @ (solver.step_size * in_states), rel=1e-6)
