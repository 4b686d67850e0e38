"""Where neither side leaves a switching surface, the state slides along it."""

import math

import pytest
import sympy
from pytest import approx
from sympy import Piecewise, sign

import hybridagg as ha


def test_state_sticks_until_the_push_beats_the_switch(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: ha.t / 4 - sign(x)})
    run = simulate(a, until=6)
    arrival = 4 - 2 * math.sqrt(2)
    assert run.at(arrival - 1e-6)["x"] > 0
    assert list(run.at([arrival + 1e-6, 3, 4])["x"]) == approx([0, 0, 0], abs=1e-15)
    assert run.final["x"] == approx(0.5)


@pytest.fixture
def block():
    """On a spring, and rubbing on a belt."""
    block = ha.Aggregate("block")
    friction, belt = block.parameter("friction", 1), block.parameter("belt", 0)
    x, v = block.state("x", 0), block.state("v", 0)
    block.flow({x: v, v: -x - friction * sign(v - belt)})
    return block


@pytest.mark.parametrize(("start", "rest"), [(10.5, -0.5), (4.25, 0.25), (0.75, 0.75)])
def test_dry_friction_takes_two_from_each_swing_and_then_holds(simulate, block, start, rest):
    run = simulate(block, until=30, initial={"x": start})
    assert run.final["x"] == approx(rest)
    assert run.final["v"] == 0


def test_belt_carries_the_block_until_the_spring_tears_it_off(simulate, block):
    run = simulate(block, until=4, parameters={"belt": 1, "friction": 2}, initial={"v": 1})
    assert run.at(1.5)["x"] == approx(1.5)
    assert (run.final["x"], run.final["v"]) == approx((2 + math.sin(2), math.cos(2)))


def test_relay_holds_the_temperature_with_the_duty_that_covers_the_loss(simulate):
    room = ha.Aggregate("room")
    T = room.state("T", 15)
    heating = Piecewise((1, T < 20), (0, True))
    room.flow({T: (10 - T) / 10 + 3 * heating})
    room.measure("duty", heating)
    run = simulate(room, until=50, warmup=10)
    assert run.final["T"] == 20
    assert run.measures["duty"] == approx(1 / 3)


def test_empty_buffer_passes_on_just_what_arrives(simulate):
    buffer = ha.Aggregate("buffer")
    level, served = buffer.state("level", 1), buffer.state("served", 0)
    service = Piecewise((2, level > 0), (0, True))
    buffer.flow({level: ha.t / 2 - service, served: service})
    run = simulate(buffer, until=6)
    assert list(run.at(3)[["level", "served"]]) == approx([0, 1 + 9 / 4])
    assert (run.final["level"], run.final["served"]) == approx((1, 9))


def test_state_slides_along_a_curved_surface(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 0), a.state("y", 1)
    a.flow({x: 1, y: -4 * sign(y - x**2)})
    run = simulate(a, until=3)
    assert run.at(1.5)["y"] == approx(1.5**2)
    assert run.final["y"] == approx(4 + 4)  # from x = 2 the parabola is too steep to follow


def test_jump_knocks_the_state_off_the_surface_and_it_returns(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: -2 * sign(x - sympy.sin(ha.t))})
    a.at(2, jump={x: x + 3})
    run = simulate(a, until=9)
    assert list(run.at([1.5, 3, 9])["x"]) == approx([math.sin(1.5), math.sin(2) + 1, math.sin(9)])


def test_separate_surfaces_slide_together(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 3), a.state("y", 1)
    a.flow({x: ha.t / 8 - sign(x), y: ha.t / 9 - sign(y)})
    run = simulate(a, until=10)
    assert (run.final["x"], run.final["y"]) == approx((1 / 4, 1 / 18))


def test_state_slides_on_two_surfaces_that_act_on_each_other(simulate):
    a = ha.Aggregate("a")
    x, y, up = a.state("x", 1), a.state("y", 0.5), a.state("up", 0)
    a.flow({x: sign(y) / 2 - 2 * sign(x), y: sign(x) / 2 - 2 * sign(y), up: sign(x)})
    arrival = 1 / 3 + (1 / 2) / (15 / 8)
    assert dict(simulate(a, until=10).final) == approx({"x": 0, "y": 0, "up": arrival})


def test_two_tanks_joined_by_an_orifice_level_out_and_stay(simulate):
    tanks = ha.Aggregate("tanks")
    x, y = tanks.state("x", 4), tanks.state("y", 0)
    flow = sympy.sign(x - y) * sympy.sqrt(abs(x - y)) / 2
    tanks.flow({x: -flow, y: flow})
    run = simulate(tanks, until=100)
    # The root of the difference falls from 2 at the rate 1/2.
    assert run.at(2).tolist() == approx([2.5, 1.5])
    assert dict(run.final) == approx({"x": 2, "y": 2})


def test_surface_is_one_however_it_is_spelt(simulate):
    heater = ha.Aggregate("heater")
    x, used = heater.state("x", 0), heater.state("used", 0)
    on = sympy.Piecewise((1, x / 2 < 0.5), (0, True))
    heater.flow({x: -sympy.sign(x - 1) - 0.5, used: on})
    # It reaches 1 at t = 2, and then needs the lower side three quarters of the time.
    assert simulate(heater, until=6).final["used"] == approx(2 + 0.75 * 4)


def test_buffers_in_tandem_both_rest_at_empty(simulate):
    line = ha.Aggregate("line")
    x, y, made = line.state("x", 1), line.state("y", 1), line.state("made", 0)
    first, second = (
        sympy.Piecewise((rate, level > 0), (0, True)) for rate, level in ((2, x), (3, y))
    )
    line.flow({x: 1 - first, y: first - second, made: second})
    assert dict(simulate(line, until=10).final) == approx({"x": 0, "y": 0, "made": 12})


@pytest.mark.parametrize(
    "direction", [lambda u: u / abs(u), lambda u: abs(u) / u, lambda u: 0.3 * u / abs(-u) / 0.3]
)
def test_friction_may_be_written_as_a_quotient(simulate, direction):
    crate = ha.Aggregate("crate")
    x, v = crate.state("x", 0), crate.state("v", 1.7)
    crate.flow({x: v, v: -direction(v - 0.7) / 2})
    # It slows to the belt's speed in two seconds, which gains it one metre, and then rides along.
    assert dict(simulate(crate, until=10).final) == approx({"x": 8, "v": 0.7})


@pytest.mark.parametrize(("position", "speed"), [(1, 0), (0, 1), (-3, 0.5), (0, 0)])
def test_time_optimal_control_rides_its_switching_curve_and_stays_at_the_goal(
    simulate, position, speed
):
    cart = ha.Aggregate("cart")
    x, v = cart.state("x", position), cart.state("v", speed)
    cart.flow({x: v, v: -sign(x + v * abs(v) / 2)})
    assert dict(simulate(cart, until=20).final) == approx({"x": 0, "v": 0}, abs=1e-9)


def test_sliding_can_start_where_both_sides_are_tangent(simulate):
    chase = ha.Aggregate("chase")
    x, y = chase.state("x", 0), chase.state("y", 0)
    chase.flow({x: -ha.t * sign(x - y), y: ha.t / 3})
    assert simulate(chase, until=3).final["x"] == approx(1.5)


def test_friction_and_quadratic_drag_switch_on_one_surface(simulate):
    puck = ha.Aggregate("puck")
    x, v = puck.state("x", 0), puck.state("v", -1)
    puck.flow({x: v, v: -sign(v) - v * abs(v)})
    # The distance to a stop is the integral of v / (1 + v²).
    assert dict(simulate(puck, until=3).final) == approx({"x": -math.log(2) / 2, "v": 0})


def test_state_crosses_a_surface_under_a_push_that_has_a_kink(simulate):
    cart = ha.Aggregate("cart")
    x = cart.state("x", -1.5)
    cart.flow({x: 2 + abs(ha.t - 5) - 5 + ha.t + sign(x) / 2})
    # Until t = 5 the push is 2, so the speed is 1.5 up to the surface and then 2.5.
    assert simulate(cart, until=3).final["x"] == approx(5)


def test_relay_slides_on_a_surface_that_has_a_kink(simulate):
    servo = ha.Aggregate("servo")
    x, v = servo.state("x", -1), servo.state("v", 1)
    servo.flow({x: v, v: -sign(x + v * abs(v))})
    # On the surface x = -v², so v falls at the rate 1/2.
    assert dict(simulate(servo, until=1).final) == approx({"x": -0.25, "v": 0.5})


def test_friction_stops_a_block_against_a_one_sided_spring(simulate):
    block = ha.Aggregate("block")
    x, v = block.state("x", 0.5), block.state("v", 0.5)
    block.flow({x: v, v: -x * Piecewise((1, x > 0), (0, True)) - sign(v)})
    assert simulate(block, until=5).final["x"] == approx(math.hypot(1.5, 0.5) - 1)


@pytest.mark.parametrize("rate", [sympy.floor, lambda x: Piecewise((1, x > 0), (0, True))])
def test_state_that_nothing_pushes_stays_where_its_rate_is_zero_as_written(simulate, rate):
    stock = ha.Aggregate("stock")
    x = stock.state("x", 0)
    stock.flow({x: rate(x)})
    assert simulate(stock, until=2).final["x"] == 0


@pytest.mark.parametrize(
    "rate",
    [
        lambda x, net: Piecewise((net, x >= 0), (0, True)),
        lambda x, net: Piecewise((net, x > 0), (sympy.Max(net, 0), True)),
        lambda x, net: Piecewise((0, (x <= 0) & (net < 0)), (net, True)),
    ],
)
def test_empty_buffer_refills_when_the_net_flow_turns(simulate, rate):
    buffer = ha.Aggregate("buffer")
    x = buffer.state("x", 0.5)
    buffer.flow({x: rate(x, ha.t - 2)})
    assert simulate(buffer, until=4).final["x"] == approx(2)


def test_saturated_relay_slides_with_the_blend_of_its_saturated_sides(simulate):
    tank = ha.Aggregate("tank")
    x, used = tank.state("x", 0), tank.state("used", 0)
    power = sympy.Max(-1, sympy.Min(2, -5 * sign(x)))
    tank.flow({x: power - 0.5, used: power**2})
    # Half the time at 2 and half at -1 makes up for the loss.
    assert dict(simulate(tank, until=4).final) == approx({"x": 0, "used": 4 * 2.5})


def test_switch_inside_a_branch_is_followed_while_sliding_blends_that_branch(simulate):
    model = ha.Aggregate("model")
    x, on = model.state("x", 0), model.state("on", 0)
    push = sympy.Max(1, ha.t)
    model.flow({x: Piecewise((push, x < 0), (-1, True)), on: Piecewise((1, x < 0), (0, True))})
    # The lower side has the share 1 / (1 + push).
    assert simulate(model, until=3).final["on"] == approx(0.5 + math.log(2))


def test_state_slides_inside_a_switch_of_many_levels(simulate):
    """The rate is -1 above 0, and a half below, where x so spends two thirds of its time."""
    model = ha.Aggregate("model")
    x, below = model.state("x", 0.25), model.state("below", 0)
    model.flow({x: sympy.Min(0.5, 1 - sum(sign(x - level) for level in (-1, 0, 1, -2)))})
    model.flow({below: Piecewise((1, x < 0), (0, True))})
    assert dict(simulate(model, until=3.25).final) == approx({"x": 0, "below": 2})


def test_sliding_inside_a_switch_of_many_jumps_is_an_error(simulate):
    model = ha.Aggregate("model")
    x, *others = (model.state(name, 0.25) for name in "xuvw")
    model.flow(dict.fromkeys(others, 1))
    model.flow({x: sympy.Min(1, 3 - sum(sign(each) for each in (x, *others)))})
    with pytest.raises(ha.SimulationError, match="over three"):
        simulate(model, until=4)


def test_state_at_rest_on_a_surface_counts_as_written_if_its_mode_does_not_slide(simulate):
    cart = ha.Aggregate("cart")
    v, wear = cart.state("v", 0), cart.state("wear", 0)
    cart.modes("parked", "driven")
    cart.flow({v: 1 - 2 * sign(v)}, mode="driven")
    cart.flow({wear: Piecewise((1, v > 0), (3, v < 0), (0, True))})
    assert simulate(cart, until=100).final["wear"] == approx(0)


def test_motion_along_a_surface_that_changes_nothing_leaves_other_boundaries(simulate):
    model = ha.Aggregate("model")
    x, y = model.state("x", 1), model.state("y", 0)
    model.flow({x: Piecewise((-1, (x + y < 0) & (x - y <= 1)), (2, True))})
    model.flow({y: Piecewise((2, y > -1), (1, True))})
    model.when(x >= 2, jump={x: 0})
    model.when(x < 1, stop=True)
    assert simulate(model, until=2).t_end == approx(0.5)


@pytest.mark.parametrize("whole", [0, 3])
def test_floor_is_blended_like_the_switch_that_slides_on_its_step(simulate, whole):
    model = ha.Aggregate("model")
    x, total = model.state("x", 0.3), model.state("total", 0)
    gap = x - 0.2 * ha.t - 0.1
    model.flow({total: sympy.floor(whole + 2 * gap) - whole, x: 0.7 - sign(gap)})
    # The gap closes at t = 0.4. The lower side then has a quarter of the blend.
    for start in (0.3, 0.31, 0.32, 0.33):
        run = simulate(model, until=2, initial={"x": start})
        assert run.final["total"] == approx(-(2 - 2 * (start - 0.1)) / 4)


BELOW = {
    "ratio": lambda x, a: x / a < 1,
    "inverse": lambda x, a: a / x > 1,
    "logarithm": lambda x, a: sympy.log(x / a) < 0,
    "exponential": lambda x, a: sympy.exp(2 * x) < sympy.exp(2 * a),
    "square": lambda x, a: x**2.0 < a**2.0,
    "root": lambda x, a: sympy.sqrt(x) < sympy.sqrt(a),
    "band": lambda x, a: (x - a) * (x + 1) < 0,
    "power": lambda x, a: x * sympy.exp(ha.t) < a * sympy.exp(ha.t),
    "size": lambda x, a: abs(x) < a,
    "drag": lambda x, a: (x - a) * abs(x - a) < 0,
    "saturation": lambda x, a: sympy.tanh(x - a) < 0,
}


@pytest.mark.parametrize("is_named", [False, True])
def test_every_spelling_of_a_surface_is_blended_with_it(simulate, is_named):
    """x reaches 0.3 at t = 0.7, and then spends three quarters of its time above."""
    model = ha.Aggregate("model")
    x, a = model.state("x", 1), model.parameter("a", 0.3) if is_named else 0.3
    model.flow({x: Piecewise((3, x / a < 1), (-1, True))})
    model.measure("plain", Piecewise((1, x < a), (0, True)), "sum")
    for name, below in BELOW.items():
        model.flow({model.state(name, 0): Piecewise((1, below(x, a)), (0, True))})
    run = simulate(model, 2)
    found = [run.measures["plain"], *(run.final[name] for name in BELOW)]
    assert found == approx([1.3 / 4] * (1 + len(BELOW)))


def test_shared_spelling_keeps_its_other_root_and_the_sign_of_its_scale(simulate):
    model = ha.Aggregate("model")
    x, a = model.state("x", 1), model.parameter("a", -0.25)
    model.flow({x: Piecewise((-1, x > a), (-2, True))})
    model.measure("inside", x**2.0 < a**2.0, "sum")
    model.measure("beyond", x / a > 1, "sum")
    assert dict(simulate(model, 2).measures) == approx({"inside": 0.5, "beyond": 0.75})


FLAT = {
    "drag": lambda u: u * abs(u) * (2 + sympy.sin(ha.t)),
    "root": lambda u: u * sympy.sqrt(abs(u / 3)),
    "sum": lambda u: u * abs(u) + u**3,
    "expanded": lambda u: sympy.expand(u**3),
    "product": lambda u: u**2 * sympy.tanh(u),
}


@pytest.mark.parametrize("name", FLAT)
def test_state_leaves_a_surface_whose_formula_has_no_slope_there(simulate, name):
    """It reaches 3 at t = 0.5, and is held until the push t / 2 beats the switch."""
    model = ha.Aggregate("model")
    x = model.state("x", 3.4375)
    model.flow({x: ha.t / 2 + Piecewise((-1, FLAT[name](x - 3) > 0), (1, True))})
    assert list(simulate(model, 4).at([0.5, 2, 4])["x"]) == approx([3, 3, 4])


@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
@pytest.mark.parametrize("switch", [sign, sympy.Heaviside])
def test_run_that_follows_a_switch_of_size_zero(simulate, switch, rtol):
    a = ha.Aggregate("a")
    x, y, gain = a.state("x", 0), a.state("y", 0.437), a.parameter("gain", 0)
    a.flow({x: y - gain * switch(x - 0.437 * sympy.sin(ha.t)), y: -x})
    a.flow({a.state("z", 0): abs(ha.t - 0.624)})
    assert simulate(a, 5, rtol=rtol).final["x"] == approx(0.437 * math.sin(5), rel=30 * rtol)
