"""Prints conversion/math-to-llvm/polynomials.json, the fits behind the math expansions.

Each is the Chebyshev interpolant of lowest degree that meets its tolerance, in powers of
(x - centre), highest first. Needs mpmath.
"""

import json
import struct
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 80


class Fit(NamedTuple):
    function: Callable[[mp.mpf], mp.mpf]
    low: float
    high: float
    # The absolute error allowed, in units of the format's unit roundoff.
    tolerance: float
    centre: float = 0.0


def odd_tail(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    """The P of function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def fits(erf_limit: float, erfc_limit: float) -> dict[str, Fit]:
    return {
        "exp2": Fit(lambda x: (2**x - 1) / x, -0.501, 0.502, 0.2),
        "expm1": Fit(lambda x: (mp.expm1(x) - x) / x**2, -0.347, 0.348, 0.5),
        "log1p": Fit(lambda x: (mp.log1p(x) - x) / x**2, -0.293, 0.415, 0.6),
        "atanh": Fit(lambda z: (odd_tail(mp.atanh)(z) - mp.mpf(1) / 3) / z, 0, 0.0295, 0.3),
        "sin": Fit(odd_tail(mp.sin), 0, 0.63, 0.5),
        "cos": Fit(lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, 0, 0.63, 0.5),
        "atan": Fit(odd_tail(mp.atan), 0, 1, 0.3),
        "asin": Fit(odd_tail(mp.asin), 0, 0.25, 1),
        "sinh": Fit(odd_tail(mp.sinh), 0, 1, 0.3),
        "tanh": Fit(odd_tail(mp.tanh), 0, 0.390625, 0.8),
        "erf": Fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 1, 0.3),
        "log2Erfc": Fit(lambda x: mp.log(mp.erfc(x), 2), 1, erf_limit, 2, 2),
        "scaledErfc": Fit(scaled_erfc, -1, (erfc_limit - 3) / (erfc_limit + 3), 0.4),
    }


def solve(fit: Fit, precision: int) -> dict[str, float | list[float]]:
    interval = [fit.low - fit.centre, fit.high - fit.centre]
    for count in range(2, 50):
        terms, error = mp.chebyfit(
            lambda x: fit.function(x + fit.centre + mp.mpf(10) ** -20), interval, count, error=True
        )
        if error < fit.tolerance * 2.0**-precision:
            return {"centre": fit.centre, "terms": [shorten(float(c), precision) for c in terms]}
    raise ValueError("no polynomial meets the tolerance")


def shorten(value: float, precision: int) -> float:
    if precision > 24:
        return value
    return float(f"{struct.unpack('f', struct.pack('f', value))[0]:.9g}")


if __name__ == "__main__":
    table = {
        "f32": {name: solve(fit, 24) for name, fit in fits(4, 10.5).items()},
        "f64": {name: solve(fit, 53) for name, fit in fits(6, 27.5).items()},
    }
    print(json.dumps(table))
