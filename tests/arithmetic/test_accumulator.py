from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from exactann.arithmetic.errorfree import LIMBS, accumulated_sign, add_product

doubles = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([5e-324, 1.7976931348623157e308, 0.1])
terms = st.lists(st.tuples(doubles, doubles, st.sampled_from([-2, -1, 1, 2])), max_size=5)


@settings(max_examples=500)
@given(terms, terms)
def test_the_sign_survives_any_cancellation(cancelled, kept):
    limbs = np.zeros(LIMBS, np.int64)
    for a, b, weight in [*cancelled, *kept, *((-b, a, weight) for a, b, weight in cancelled)]:
        add_product(limbs, a, b, weight)
    total = sum(weight * Fraction(a) * Fraction(b) for a, b, weight in kept)
    assert accumulated_sign(limbs) == (total > 0) - (total < 0)
    assert sum(int(limb) << 32 * i for i, limb in enumerate(limbs)) == total * 2**2148
