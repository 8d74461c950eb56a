import numba
import numpy as np
import pytest
from numba.core.codegen import JITCPUCodegen

from gwchrom import _simd
from gwchrom._jit import kernel
from gwchrom._simd import LANES, load, store

EPSILON = np.finfo(np.float32).eps


@kernel
def _functions(x, out):
    for at in range(0, x.size, LANES):
        vector = load(x, at)
        store(out, at, _simd.log(vector))
        store(out, x.size + at, _simd.log1p(vector))
        store(out, 2 * x.size + at, _simd.exp(vector))
        store(out, 3 * x.size + at, _simd.sqrt(vector))


def _estimates(x, out):
    for at in range(0, x.size, LANES):
        store(out, at, _simd.rough_reciprocal(load(x, at)))
        store(out, x.size + at, _simd.rough_rsqrt(load(x, at)))


@kernel
def _operations(values, out):
    x, y = load(values, 1), load(values, 1 + LANES)  # not aligned
    results = (
        x + y,
        2 - x,
        x * 0.5,
        x / y,
        _simd.maximum(x, y),
        _simd.minimum(x, 0),
        _simd.evens(x, y),
        _simd.odds(x, y),
        _simd.zip_low(x, y),
        _simd.zip_high(x, y),
        _simd.splat(_simd.total(x)),
    )
    for row in range(len(results)):
        _simd.add_to(out, row * LANES, results[row])


def apply(name, x):
    x = np.resize(x, -(-len(x) // LANES) * LANES).astype(np.float32)
    out = np.empty((4, len(x)), np.float32)
    _functions(x, out)
    return x.astype(float), out[("log", "log1p", "exp", "sqrt").index(name)]


@pytest.mark.parametrize("name", ["log", "log1p", "sqrt"])
def test_functions_of_positive_numbers_are_accurate_to_rounding(name):
    x, ours = apply(name, np.r_[np.geomspace(1e-30, 1e30, 20_001), np.linspace(0.5, 2, 20_001)])
    np.testing.assert_allclose(ours, getattr(np, name)(x), rtol=4 * EPSILON)


@pytest.mark.parametrize("portable", [False, True])
def test_estimates_are_good_to_eleven_bits_and_exact_without_avx(portable, monkeypatch):
    if portable:
        monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("", "", "+neon"))
    x, out = np.geomspace(1e-30, 1e30, 20_000, dtype=np.float32), np.empty((2, 20_000), np.float32)
    numba.njit(_estimates)(x, out)
    np.testing.assert_allclose(out, [1 / x, x**-0.5], rtol=2 * EPSILON if portable else 2**-11)


def test_exp_loses_no_more_than_the_rounding_of_its_argument():
    x, ours = apply("exp", np.linspace(-80, 80, 40_001))
    assert (np.abs(ours / np.exp(x) - 1) < EPSILON * (4 + np.abs(x))).all()


def test_exp_saturates():
    x, ours = apply("exp", [-np.inf, -1e4, -81, 81, 1e4, np.inf])
    np.testing.assert_allclose(ours, np.exp(80 * np.sign(x)), rtol=1e-5)


def test_an_overflow_is_not_turned_into_a_finite_cost():
    assert not np.isfinite(apply("log1p", [np.inf, np.nan])[1]).any()


def test_arithmetic_and_shuffles():
    values = np.random.default_rng(0).normal(size=1 + 2 * LANES).astype(np.float32)
    x, y = values[1:].reshape(2, LANES)
    zipped = np.c_[x, y].reshape(2, LANES)
    expected = [x + y, 2 - x, x / 2, x / y, np.maximum(x, y), np.minimum(x, 0)]
    expected += [values[1::2], values[2::2], *zipped, np.full(LANES, x.sum())]
    out = np.ones((len(expected), LANES), np.float32)
    _operations(values, out)
    np.testing.assert_allclose(out - 1, expected, atol=1e-5)
