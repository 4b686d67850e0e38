"""`aggregate.draw`."""

import html

import pygraphviz

import hybridagg as ha


def test_modes_are_boxes_and_events_that_leave_them_are_arrows(tmp_path):
    pump = ha.Aggregate("pump")
    T, n = pump.state("T", 20), pump.state("n", 0)
    pump.modes("<off>", "on", "broken")
    pump.flow({T: 30 - T}, mode="on")
    pump.when(T <= 18, mode="<off>", goto=ha.choice(["on", "broken"], [0.9, 0.1]), name="a & b")
    pump.after(2, mode="broken", goto="<off>", name="mend")
    pump.every(1, mode="on", jump={n: n + 1}, name="count")
    pump.when(n >= 100, stop=True, name="worn")
    graph = pygraphviz.AGraph(string=pump.draw(tmp_path / "pump.svg").source)
    arrows = {tuple(edge): html.unescape(edge.attr["label"]) for edge in graph.edges()}
    assert arrows.keys() == {
        ("start", "m0"),
        ("m0", "m1"),
        ("m0", "m2"),
        ("m2", "m0"),
        ("any", "stop"),
    }
    assert "a & b: T <= 18" in arrows["m0", "m2"] and "chance 0.1" in arrows["m0", "m2"]
    assert "2 after entry" in arrows["m2", "m0"]
    inside = graph.get_node("m1").attr["label"]
    assert "dT/dt = 30 - T" in inside and "n := n + 1" in inside
    assert "&lt;off&gt;" in (tmp_path / "pump.svg").read_text()
