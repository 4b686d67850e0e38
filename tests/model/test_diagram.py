"""The diagram of a scheme, read back from its SVG."""

from xml.etree import ElementTree

import pytest

import hybridagg as ha


def parts(scheme, kind):
    root = ElementTree.fromstring(scheme.draw()._repr_svg_())
    return [group for group in root.findall(".//{*}g") if group.get("class") == kind]


def words(part):
    return [text.text for text in part.findall(".//{*}text")]


@pytest.fixture
def shop(clock, log):
    shop = ha.Scheme("shop")
    target = shop.add(log)
    shop.connect_many(shop.add_many(clock, 1000)["out"], target["in"], delay=0.5)
    shop.connect(shop.input("extra"), target["in"])
    return shop


def test_thousand_instances_are_one_box_with_its_contacts(shop):
    assert sorted(map(words, parts(shop, "node"))) == [
        ["A0", "environment", "extra"],
        ["clock × 1,000", "out"],
        ["log", "in"],
    ]


def test_like_elements_added_one_by_one_are_one_box():
    shop = ha.Scheme("shop")
    for k in range(100):
        shop.add(ha.parts.sink(), f"exit{k}")
    assert [words(node)[0] for node in parts(shop, "node")] == ["exit* × 100"]


def test_delayed_channels_are_dashed_and_labelled(shop):
    dashes = {
        tuple(words(edge)): "stroke-dasharray" in edge.find("{*}path").attrib
        for edge in parts(shop, "edge")
    }
    assert dashes == {(): False, ("× 1,000", "delay 0.5"): True}


def test_link_is_heavy_on_every_level_that_it_passes():
    ramp, tank = ha.Aggregate("ramp"), ha.Aggregate("tank")
    ramp.output("y", value=ha.t)
    tank.input("u", continuous=True)
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    inner.connect(inner.input("u"), inner.add(tank)["u"])
    outer.connect(outer.add(ramp)["y"], outer.add(inner)["u"])
    assert [words(cluster) for cluster in parts(outer, "cluster")] == [["inner"]]
    widths = [edge.find("{*}path").get("stroke-width") for edge in parts(outer, "edge")]
    assert widths == ["2.2", "2.2"]


@pytest.mark.parametrize("name", ["<b>&amp;", 'a"b:c', r"\N\G", "end\\", "уровень", "{a|b}"])
def test_names_are_not_markup(name):
    a, inner, outer = ha.Aggregate(name), ha.Scheme(name), ha.Scheme(name)
    a.input(name)
    inner.add(a)
    outer.add(inner)
    assert words(parts(outer, "node")[0]) == [name, name]
    assert words(parts(outer, "cluster")[0]) == [name]


@pytest.mark.parametrize(
    ("file", "start"),
    [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")],
)
def test_extension_chooses_the_format(shop, tmp_path, file, start):
    shop.draw(tmp_path / file)
    assert (tmp_path / file).read_bytes().startswith(start)


def test_unknown_extension_is_refused_and_writes_nothing(shop, tmp_path):
    with pytest.raises(ha.ModelError, match=r"'docx'.*\.svg"):
        shop.draw(tmp_path / "a.docx")
    assert not list(tmp_path.iterdir())


def test_feedback_is_one_arrow_and_leaves_the_flow_left_to_right(relay):
    loop = ha.Scheme("loop")
    last, first = loop.add(relay, "last"), loop.add(relay, "first")
    loop.connect(loop.input("start"), first["in"])
    loop.connect(first["out"], last["in"])
    loop.connect(last["out"], first["in"], delay=1)
    x = {words(node)[0]: float(node.find("{*}text").get("x")) for node in parts(loop, "node")}
    assert sorted(x, key=x.get) == ["A0", "first", "last"]
    assert sum(edge.find("{*}polygon") is not None for edge in parts(loop, "edge")) == 3
