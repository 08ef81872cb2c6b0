import numpy as np

from dwpz.numerics.exp import LOWEST_EXPONENT, fast_exp
from dwpz.numerics.jit import kernel


@kernel
def exponentiate(values):
    for i in range(len(values)):
        values[i] = fast_exp(values[i])


def test_it_is_as_accurate_as_its_argument():
    exponents = np.linspace(LOWEST_EXPONENT, 88, 100_001, dtype=np.float32)
    values = exponents.copy()
    exponentiate(values)
    assert (np.abs(values / np.exp(exponents, dtype=float) - 1) < 3e-7 + 1e-7 * np.abs(exponents)).all()


def test_zero_gives_one_and_the_far_tail_gives_zero():
    values = np.array([0, -61, -1e30, -np.inf], np.float32)
    exponentiate(values)
    assert list(values) == [1, 0, 0, 0]
