import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from vidkg.media import stamps

SHOWN = np.array([[0, 3, 1, 2, 6, 4, 5, 9, 7, 8]]) + 10 * np.arange(12)[:, None]
TIMES_S, DECODED_S = SHOWN.ravel() / 25, (np.arange(120) - 1) / 25
KEYS = np.arange(120) % 10 == 0
seeded = settings(derandomize=True, max_examples=60, deadline=None)


@seeded
@given(st.integers(5, 110), st.floats(10, 90_000), st.booleans())
def test_a_restart_anywhere_is_undone(at, by_s, with_decoding_times):
    shift_s = by_s * (np.arange(120) >= at)
    decoded_s = DECODED_S - shift_s if with_decoding_times else np.full(120, np.nan)
    assert np.allclose(stamps.without_restarts(TIMES_S - shift_s, decoded_s, KEYS), TIMES_S)


@seeded
@given(st.integers(5, 110), st.floats(10, 90_000), st.booleans())
def test_a_jump_anywhere_is_closed(at, by_s, in_order_of_showing):
    later = (SHOWN.ravel() if in_order_of_showing else np.arange(120)) >= at
    jumped_s = TIMES_S + by_s * later
    assert not stamps.strays(jumped_s).any()
    assert np.array_equal(stamps.without_restarts(jumped_s, DECODED_S, KEYS), jumped_s)
    assert np.allclose(stamps.closed_up(jumped_s, [jumped_s[later].min()], KEYS), TIMES_S)


@seeded
@given(st.lists(st.sampled_from([0.04, 0.04, 0.08, 3.0, 50.0]), min_size=120, max_size=120))
def test_a_variable_rate_is_left_alone(steps_s):
    rising_s = np.cumsum(steps_s)
    times_s = rising_s[SHOWN.ravel()]
    assert not stamps.strays(times_s).any()
    assert np.array_equal(stamps.without_restarts(times_s, rising_s - 100, KEYS), times_s)
