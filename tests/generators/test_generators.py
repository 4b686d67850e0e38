"""A few seeds of every generator, and the command that runs more."""

import os
import time

import pytest

from tests.generators import generators
from tests.generators.__main__ import main

CHECKS = generators()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", CHECKS)
def test_random_model(name, seed):
    CHECKS[name](seed, compiled=False)


@pytest.mark.parametrize("seed", [9])
@pytest.mark.parametrize("name", CHECKS)
def test_random_model_compiled(name, seed):
    CHECKS[name](seed, compiled=True)


def faulty(seed, compiled):
    assert compiled
    assert seed != 4, "a wrong answer"
    if seed == 5:
        time.sleep(600)
    if seed == 6:
        os._exit(3)


def test_command_goes_on_past_models_that_are_wrong_or_hang_or_crash(capsys):
    arguments = ["--first", "3", "--seeds", "5", "--limit", "1", "--compiled"]
    assert main({"faulty": faulty}, arguments) == 1
    report = capsys.readouterr().out
    assert "faulty 4: AssertionError: a wrong answer" in report
    assert "faulty 5: no answer within 1 s" in report
    assert "faulty 6: the process died with the code 3" in report
    assert report.endswith("faulty: 3 of 5 from seed 3 failed 4 5 6\n")
    assert main({"faulty": faulty}, ["--seconds", "0", "--compiled"]) == 0


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("sliding", 30305),  # two contacts let go while one holds with exactly its greatest force
        ("sliding", 171446),  # a load is at its limit, within rounding, when a contact sticks
        ("kinks", 170059),  # a rate is noisy only at the start of a step
        ("sliding", 228011),  # a rate that cancels at the start feeds a second state at 0
        ("kinks", 228328),  # a step ends just beyond a kink that a switch shares
        ("manufactured", 40882),  # a pulse spoils a long step, beyond the first piece of it
        ("manufactured", 50458),  # a pulse lies between the first two samples of a long step
        ("kinks", 232250),  # 1 - exp(-s) over s = 1 - cos(u), with a factor u that cancels too
        ("kinks", 241682),  # a root in a denominator rises by the last digits of a state
        ("pulses", 10752),  # a steep exponent passes 0 between two samples that are alike in size
        ("sliding", 240421),  # a contact lets go from rest, and rounding at first turns it back
        ("pulses", 12435),  # a lucky estimate lets a step leap over the top of a pulse
        ("pulses", 16674),  # a look past a kink foresees a size that the state never has
        ("bursts", 10071),  # a steep rise is cut short long before it would slow down
        ("bursts", 11352),  # so is one that SciPy follows
        ("formulas", 251345),  # a rate is not real at the zero of one of its roots
        ("formulas", 251496),  # a denominator holds a function of a removable pole
        ("sensitivities", 243360),  # a neighbour nears a surface along a tangent for a while
        ("sensitivities", 243622),  # the run follows a switch of size 0, to within its error
        ("sensitivities", 251359),  # in a brief step, a guard moves by a few last digits
        ("sliding", 250688),  # a contact lets go at the start, where its rate is all rounding
        ("bursts", 14942),  # a stiff group starts as t**1.5, for which no step is short enough
        ("bursts", 14932),  # a group's step ends within the last digit of its clock
        ("pulses", 14177),  # a sharp valley of an exponent is lost in the fit of a long step
        ("sensitivities", 243775),  # a kink on one side, and a wild neighbour on the other
        ("equivalence", 242990),  # a start on two kinks, with a third in the branch of one
        ("kinks", 170267),  # a denominator cancels inside a sine
        ("kinks", 221000),  # the floor under a removable 0 / 0 is too low to be resolved
        ("kinks", 221948),  # a step into the flat end of exp(-1 / s) has a lucky estimate
        ("switching", 180274),  # two levels of a ladder differ only by rounding
        ("switching", 181827),  # a shared surface matters only beyond a younger one
        ("switching", 200642),  # a rung lies on the edge of its branch, but for rounding
        ("stiff", 180445),  # a step is half as long again as the last, on a lucky estimate
        ("sensitivities", 160506),  # the run stops within rounding of `until`
        ("sensitivities", 225026),  # sliding leaves a damping that is all rounding
        ("switching", 40042),  # a guard along implicit steps is a polynomial of low degree
        ("switching", 70256),  # a root's surface lies inside the branch of another
        ("switching", 160025),  # a branch that is never chosen divides by 0
        ("switching", 160435),  # a start on a rung of a ladder, with switches inside
        ("switching", 161214),  # a dead zone on a logarithm that begins at a switch
        ("sensitivities", 160729),  # it slides on a curved surface whose terms start from 0
        ("sensitivities", 160903),  # a state on a kink hides the kink by a parameter
        ("tanks", 160805),  # the error of a step takes a level that is fed below 0
        ("guards", 40004),  # it passes the essential singularity of exp(-1 / u**2)
        ("equivalence", 40174),  # a root starts within rounding of its zero
        ("equivalence", 60123),  # the guard of a maximum has the logarithm of a huge cosh
        ("sbml_formulas", 30753),  # the angle of a whole number is 0
        ("sbml_formulas", 70178),  # 0 has a power that only a run knows
        ("sbml_formulas", 73235),  # and so has a truth value
        ("sbml_formulas", 72340),  # a denominator has branches
        ("sbml_formulas", 180844),  # a maximum of a branch that divides by 0
        ("stiff", 71863),  # a state that falls sevenfold in a step
        ("stiff", 130487),  # a lucky estimate of the error lets a step leap
        ("equivalence", 131537),  # a pole that is none gives no rate a sign
        ("equivalence", 71318),  # a start from 0 under a fractional power that faces down
        ("sbml_formulas", 30664),  # a factor of 0 guards a root of a negative number
    ],
)
def test_seed_with_a_rare_feature(name, seed, compiled):
    generators()[name](seed, compiled=compiled)
