"""Prints values of the special functions, by mpmath. `python reference.py 16 >reference.txt` makes the committed table.

The argument is the number of random samples for each function, width and group of orders. A line has the function,
the width in bits, the order, x, the value, the derivative, and the amplitude if the function oscillates there.
"""

import random
import struct
import sys

import mpmath as mp

mp.mp.dps = 40
LIMITS = {"maxprec": 100_000, "maxterms": 1_000_000}


def upward(function, sign, order, x):
    """Y or K at three orders in a row. mpmath is slow at large integer orders, and this direction is stable."""
    start = order % 1
    row = [function(start - 1, x), function(start, x)]
    for k in range(int(order) + 1):
        row = row[-2:] + [2 * (start + k) / x * row[-1] + sign * row[-2]]
    return row


def bessel(name, n, x):
    order = n + 0.5 if name == "spherical_j" else n
    if name in ("bessel_y", "bessel_k"):
        function, sign = (mp.bessely, -1) if name == "bessel_y" else (mp.besselk, 1)
        below, value, above = upward(function, sign, order, x)
    else:
        function = mp.besseli if name == "bessel_i" else mp.besselj
        below, value, above = (function(abs(order + k), x, **LIMITS) for k in (-1, 0, 1))
    if name in ("bessel_i", "bessel_k"):
        return value, (below + above) / (2 if name == "bessel_i" else -2), 0
    slope, amplitude = -above if n == 0 else (below - above) / 2, 0
    if x > n + 0.5:
        amplitude = mp.hypot(mp.besselj(order, x, **LIMITS), upward(mp.bessely, -1, order, x)[1])
    if name == "spherical_j":
        scale = mp.sqrt(mp.pi / 2 / x)
        slope -= value / (2 * x) if n > 0 else 0
        return scale * value, scale * slope, scale * amplitude
    return value, slope, amplitude


def truth(name, n, x):
    if name == "gamma":
        return mp.gamma(x), mp.gamma(x) * mp.digamma(x), 0
    if name.startswith("elliptic"):
        with mp.workdps(700):
            k, e = mp.ellipk(x), mp.ellipe(x)
            return (k, (e - (1 - x) * k) / (2 * x * (1 - x)), 0) if name == "elliptic_k" else (e, (e - k) / (2 * x), 0)
    return bessel(name, n, x)


def regions(name, bits, n):
    """Ways to draw x, each from a region that is hard for its own reason."""
    uniform, choice = random.uniform, random.choice
    digits, top, limit = (24, 127, 88) if bits == 32 else (53, 1023, 709)
    tiny, huge = lambda: 2 ** uniform(3 - top - digits, 0), lambda: 2 ** uniform(0, choice([60, top]))
    def near(*places):
        return lambda: choice(places) * (1 + choice([-1, 1]) * 2 ** uniform(-digits, -3))
    def between(low, high):
        return lambda: uniform(low, high)
    if name == "gamma":
        end = 35 if bits == 32 else 171.6
        poles = near(*range(-int(end), 0))
        return [between(0, 3), between(-24, 24), between(0, end + 1), between(-end - 14, 0), tiny, lambda: -tiny(), poles, near(14, 23)]
    if name.startswith("elliptic"):
        def near_one():
            return 1 - 2 ** uniform(1 - digits, 0)
        return [between(0, 1), between(-1, 0), between(-30, 0), between(0.5, 1), tiny, lambda: -tiny(), near_one, lambda: -huge()]
    # Where the first term of the power series leaves the range.
    def leaving():
        return 2 * float(mp.root(mp.factorial(n) * 2 ** mp.mpf(-top - uniform(-12, digits)), n))
    small = [between(0, 2 + n), tiny if n < 2 else leaving, between(0, 12 + n)]
    if name in ("bessel_i", "bessel_k"):
        return small + [near(1, 10, 32, 48), between(0, 60), between(0, limit + n), between(0.95 * limit, limit + 40), between(0.5 * n, 0.8 * n + 2)]
    def turning():
        return abs(n + uniform(-13, 13) * (n + 1) ** (1 / 3))
    return small + [near(2, 4, n + 1), turning, turning, between(0, 60 + 3 * n), huge]


def main(count):
    random.seed(count)
    groups = [[0], [1], [2, 2, 3, 4, 5, 8], range(6, 80), [31, 32, 79, 80, 81, 100, 150, 300, 1000]]
    for name in "bessel_j bessel_y bessel_i bessel_k spherical_j gamma elliptic_k elliptic_e".split():
        for bits in (32, 64):
            for orders in groups if name.startswith(("bessel", "spherical")) else [[0]] * 3:
                for sample in range(count):
                    n = random.choice(orders)
                    x = regions(name, bits, n)[sample % 8]()
                    x = struct.unpack("f", struct.pack("f", x))[0] if bits == 32 else x
                    if x == 0 or name == "gamma" and x < 0 and x % 1 == 0:
                        continue
                    value, slope, amplitude = map(float, truth(name, n, mp.mpf(x)))
                    text = (lambda number: f"{number:.11g}") if bits == 32 else repr
                    print(name, bits, n, text(x), text(value), text(slope), f"{amplitude:.4g}")


main(int(sys.argv[1]))
