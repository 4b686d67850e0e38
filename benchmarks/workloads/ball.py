"""A bouncing ball: the flow is a polynomial, so the events are all of the work."""

from functools import partial

import mpmath

import hybridagg as ha

from ..contenders import heyoka, ours, restart_loop
from ..harness import LADDER, Exact, Match

GRAVITY, HEIGHT = 9.81, 10.0


def model(restitution):
    ball = ha.Aggregate("ball")
    g, e = ball.parameter("g", GRAVITY), ball.parameter("e", restitution)
    h, v = ball.state("h", HEIGHT), ball.state("v", 0)
    ball.flow({h: v, v: -g})
    ball.when(h <= 0, jump={v: -e * v}, name="bounce")
    return ball


def for_heyoka(restitution, **options):
    import heyoka as hy

    bounces = 0

    def bounce(integrator, sign):
        nonlocal bounces
        bounces += 1
        state[1] *= -restitution
        return True

    def restart():
        nonlocal bounces
        bounces = 0

    h, v = hy.make_vars("h", "v")
    floor = hy.t_event(h, callback=bounce, direction=hy.event_direction.negative, cooldown=0.0)
    system = [(h, v), (v, hy.expression(-GRAVITY))]
    integrator = hy.taylor_adaptive(system, [HEIGHT, 0.0], t_events=[floor], **options)
    state = memoryview(integrator.state)
    return integrator, restart, lambda: bounces


def for_scipy(restitution):
    def bounce(y):
        y[:] = 0.0, -restitution * y[1]
        return 1

    # While the ball rises the guard stays negative, or the root at take-off would be found again.
    def floor(t, y):
        return -y[0] - max(y[1], 0.0)

    return [HEIGHT, 0.0], lambda t, y: (y[1], -GRAVITY), [floor], bounce


@mpmath.workdps(40)
def bounce_time(restitution, n):
    """The first fall and a geometric series of flights."""
    e = mpmath.mpf(restitution)
    fall = mpmath.sqrt(2 * mpmath.mpf(HEIGHT) / GRAVITY)
    return float(fall * (1 + 2 * (e - e**n) / (1 - e)))


def problem(restitution, bounces):
    """Return an end time that falls in the flight after the last bounce, and the answer."""
    last = bounce_time(restitution, bounces)
    until = (last + bounce_time(restitution, bounces + 1)) / 2
    # At 1e-1 heyoka is still right, but its order is so low that it takes twice as long.
    return until, Exact(bounces, last, tolerances=LADDER[1:])


def compiled_match(label, restitution, bounces, target=None):
    until, answer = problem(restitution, bounces)
    compiled = ours("compiled", partial(model, restitution), until)
    peer = heyoka(partial(for_heyoka, restitution), until, max_delta_t=3.0)
    return Match(label, answer, compiled, peer, target)


def matches():
    e = 0.999
    until, answer = problem(e, 2000)
    scipy = restart_loop(partial(for_scipy, e), until, "RK23", first_step=3.0)
    return [
        # Compiled, 2,000 bounces mostly measure the fixed cost of a call. Running on would meet
        # the Zeno point, so the long run has a livelier ball, which ends at the same height.
        compiled_match("ball", e, 2000),
        compiled_match("ball, long", 0.99998, 100_000, target=10),
        Match("ball", answer, ours("default", partial(model, e), until), scipy, target=25),
    ]
