import numpy as np

from exactann.runtime.jit import kernel, unsigned
from exactann.runtime.simd import bits_in_lane, greatest, load_singles, prefetch, where


@kernel
def on_singles(words, places, scalar, bits):
    x, payloads = load_singles(words, 0, places), load_singles(words, len(places), places)
    prefetch(words, 10**9)
    value = x * scalar + x * x
    for lane in range(len(places)):
        bits[0, lane] = bits_in_lane(value, unsigned(lane))
        bits[1, lane] = bits_in_lane(where(x >= 0, payloads, x), unsigned(lane))
    return greatest(value)


def test_float32_lanes_round_as_float32_and_carry_any_bits():
    x, payloads = np.random.default_rng(0).random(8, np.float32), np.array([0, 1, 5, -1, 0x7F800001, 2**31 - 1, 7, 9])
    bits, expected = np.empty((2, 8), np.int64), x * np.float32(0.1) + x * x
    assert on_singles(np.append(x, payloads.astype(np.int32).view(np.float32)), (0,) * 8, 0.1, bits) == expected.max()
    assert bits.tolist() == [expected.view(np.int32).tolist(), payloads.tolist()]
