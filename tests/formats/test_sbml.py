import codecs
import gzip
import math

import libsbml
import pytest

import hybridagg as ha
from tests.sbml_text import Text


@pytest.fixture
def read(tmp_path):
    def read(content, name="model.xml", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else str(content).encode())
        return ha.read_sbml(path, **options)

    return read


def decay(size=2):
    """The concentration of S is 3 exp(-t / 2), and each molecule gives two of P."""
    text = Text(size).species("S", initialAmount=3 * size)
    text.species("P", initialConcentration=0, hasOnlySubstanceUnits=True).parameters(k=99)
    return text.reaction("R", {"S": 1}, {"P": 2}, "k * S * cell", k=0.5)


def test_paths_are_ids_and_each_form_of_a_species(read, simulate):
    final, left = simulate(read(decay()), 2).final, 3 / math.e
    expected = {"S": left, "amount(S)": 2 * left, "concentration(S)": left, "R": left}
    expected |= {"P": 4 * (3 - left), "concentration(P)": 2 * (3 - left), "k": 99, "R_k": 0.5}
    assert {path: final[path] for path in expected} == pytest.approx(expected, rel=1e-7)


def test_a_run_overrides_parameters_and_what_follows_from_them(read):
    model = read(decay().initially(S="2 * k"))
    assert ha.simulate(model, 1, parameters={"k": 4, "R_k": 0}).final["S"] == 8
    assert ha.simulate(model, 1, parameters={"R_k": 0}, initial={"S": 5}).final["S"] == 5


@pytest.mark.parametrize(("level", "version"), [(1, 2), (2, 1), (2, 4), (3, 1)])
def test_older_levels_read_alike(read, level, version):
    text = Text().species("S", initialAmount=3).reaction("R", {"S": 2}, {}, "k * S", k=0.25)
    text.model.getCompartment(0).setSpatialDimensions(3)
    assert text.document.setLevelAndVersion(level, version, False)
    assert ha.simulate(read(text), 2).final["S"] == pytest.approx(3 / math.e)


def test_a_compartment_that_changes_keeps_the_amounts_in_it(read, simulate):
    text = Text(1, constant=False).rates(cell=1).event("divide", "time >= 1", {"cell": "cell / 4"})
    text.species("S", initialConcentration=6).species("ruled", initialConcentration=1)
    text.rates(ruled=1).parameters(slope=0).rules(slope="rateOf(S)")
    final = simulate(read(text), 2).final
    found = [final[path] for path in ("cell", "S", "amount(S)", "slope", "ruled")]
    assert found == pytest.approx([1.5, 4, 6, -6 / 1.5**2, 2 * 4 + 1])


def test_boundaries_factors_and_stoichiometries_that_vary(read):
    text = Text().parameters(f=10).species("fuel", initialAmount=2, boundaryCondition=True)
    text.species("P", initialAmount=0, conversionFactor="f").model.getParameter(0).setConstant(True)
    text.reaction("R", {"fuel": 1}, {"P": "n"}, "fuel").rules(n="time")
    final = ha.simulate(read(text), 3).final
    assert (final["fuel"], final["P"]) == (2, pytest.approx(10 * 2 * 3**2 / 2))


def test_functions_take_truths_and_hide_ids(read):
    text = Text().function("square", "lambda(x, x^2)").parameters(x=0, u=0, y=0)
    text.function("pick", "lambda(c, u, piecewise(square(u / 2), c, -1))")
    text.rates(x="2 * time").rules(y="pick(x > 1, rateOf(x))")
    assert ha.simulate(read(text), 2).at([0.5, 2])["y"].tolist() == [-1, 4]


def test_rules_may_come_in_any_order_and_nest_deeply(read):
    text = Text().parameters(x=1, **{f"a{k}": 0 for k in reversed(range(300))}).rates(x="a299")
    text.rules(**{f"a{k}": f"a{k - 1} + 1" for k in range(299, 6, -1)}, a0="time")
    text.rules(**{f"a{k}": f"a{k - 1} / (1 + a{k - 1})" for k in range(1, 7)})  # a6 = t / (1 + 6 t)
    expected = 1 + 293 + 1 / 6 - math.log(7) / 36
    assert ha.simulate(read(text), 1).final["x"] == pytest.approx(expected)


def test_constants_may_be_infinite_or_missing(read, tmp_path):
    text = Text().parameters(top=math.inf, lost=math.nan, x=0, low=0, y=0).initially(low="ln(0)")
    text.rates(x="piecewise(1, 1 / (1 + x) < top, lost)").event("never", "x > lost", {"x": "0"})
    text.rules(y="piecewise(top, x > 1, 0)")
    ha.simulate(read(text), 2).save(tmp_path / "run.npz")
    final = ha.load(tmp_path / "run.npz").final
    assert [final[path] for path in ("x", "top", "low", "y")] == [2, math.inf, -math.inf, math.inf]
    assert math.isnan(final["lost"])


def test_a_constant_trigger_fires_only_at_the_start(read):
    text = Text().parameters(x=0).event("once", "true", {"x": "1"}, delay=1, initialValue=False)
    run = ha.simulate(read(text.event("never", "true", {"x": "2"})), 2)
    assert (run.event_times("once").tolist(), run.counts["never"]) == ([1], 0)


def test_equal_priorities_go_in_random_order(read):
    text = Text().parameters(last=0, n=0)
    for step in (0, 1):
        jump = {"last": "time", "n": f"n + {step}"}
        text.event(f"e{step}", "time >= last + 1", jump, priority=1, persistent=False)
    run = ha.simulate(read(text), 400, seed=1)
    assert run.n_events == 400 and abs(run.final["n"] - 200) < 4 * 10


def test_stochastic_reactions_count_molecules(read):
    frame = ha.replicate(read(decay(10), stochastic=True), 400, until=2, seed=1).frame
    left, p = frame["amount(S)"], 1 / math.e
    assert (left % 1 == 0).all() and (frame["P"] == 2 * (30 - left)).all()
    assert left.mean() == pytest.approx(30 * p, abs=4 * (30 * p * (1 - p) / 400) ** 0.5)


def test_a_reversible_reaction_jumps_both_ways(read):
    text = Text().species("A", initialAmount=1).species("B", initialAmount=0)
    text.reaction("R", {"A": 1}, {"B": 1}, "cell * (k * A - B / 2) * 2", reversible=True, k=0.5)
    counts = ha.simulate(read(text, stochastic=True), 1000, seed=1).counts
    assert 0 <= counts["forward(R)"] - counts["backward(R)"] <= 1
    assert abs(counts["forward(R)"] - 500) < 4 * 250**0.5


COMP = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"
      xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true">
  <model id="whole">
    <comp:listOfSubmodels><comp:submodel comp:id="one" comp:modelRef="part"/></comp:listOfSubmodels>
  </model>
  <comp:listOfExternalModelDefinitions>
    <comp:externalModelDefinition comp:id="part" comp:source="part.xml" comp:modelRef="model"/>
  </comp:listOfExternalModelDefinitions>
</sbml>"""


def test_a_submodel_comes_from_a_file_beside_it(read):
    read(decay(), "модели 5% #1/part.xml")
    model = read(COMP, "модели 5% #1/whole.xml")
    assert ha.simulate(model, 2).final["one__S"] == pytest.approx(3 / math.e)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda text: text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        lambda text: b"\n " + text.encode(),
    ],
    ids=["BOM and CRLF", "gzip", "UTF-16", "Latin-1", "blank line"],
)
def test_a_file_reads_the_same_however_it_is_stored(read, encode):
    text = str(decay()).replace('id="model"', 'id="model" name="Röblitz"')
    assert str(read(encode(text), "é/模型.xml").describe()) == str(read(text).describe())


def test_a_fault_in_the_units_is_overlooked(read):
    model = read(str(decay()).replace('id="model"', 'id="model" timeUnits="aeon"'))
    assert ha.simulate(model, 0).final["S"] == 3


def algebraic():
    text = Text().parameters(x=0)
    text.model.createAlgebraicRule().setMath(libsbml.parseL3Formula("x - 1"))
    return text


def fast():
    text = decay()
    text.document.setLevelAndVersion(3, 1, False)
    text.model.getReaction(0).setFast(True)
    return text


def with_package(name, required):
    space = f'xmlns:{name}="http://www.sbml.org/sbml/level3/version1/{name}/version1"'
    text = decay()
    text.model.getReaction(0).unsetKineticLaw()
    return str(text).replace("<sbml ", f'<sbml {space} {name}:required="{required}" ')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (algebraic, "algebraic rule"),
        (fast, "'R' is a fast reaction"),
        (lambda: with_package("fbc", "false"), "flux balance"),
        (lambda: with_package("qual", "true"), "package 'qual'"),
        (lambda: with_package("unheard", "true"), "package 'unheard'"),
        (lambda: decay().rates(k="missing"), "not valid SBML.*missing"),
        (lambda: decay().parameters(x=0).rules(k="x", x="k"), "not valid SBML.*Circular"),
        (lambda: decay().rates(k="1").parameters(x=math.nan).rates(x="1"), "'x' has no finite"),
        (lambda: str(decay())[:-60], "truncated"),
        (lambda: gzip.compress(str(decay()).encode())[:-30], "truncated"),
        (lambda: COMP, "not valid SBML.*part"),
        (lambda: "<html><body>Not found</body></html>", "not SBML"),
        (lambda: b"PK\x03\x04\xff\xfe", "not SBML"),
        (lambda: "", "not SBML"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(read, content, message):
    with pytest.raises(ha.ModelError, match=f"cannot read 'model.xml': .*{message}"):
        read(content())


def test_delay_reads_the_past_and_what_held_before_the_start(read, simulate):
    text = Text().parameters(x=1, y=0, wave=0, late=0, first=0).rates(x="-delay(x, 1)", y="0")
    text.rules(wave="sin(time)", late="delay(wave, 2) + delay(y, 3)")
    run = simulate(read(text.initially(y="time", first="delay(wave, 1)")), 4)
    assert run.final["x"] == pytest.approx(5 / 24)
    assert run.final["first"] == pytest.approx(math.sin(-1))
    assert run.at([1, 4])["late"].tolist() == pytest.approx([math.sin(-1) - 2, math.sin(2)])
