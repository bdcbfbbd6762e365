"""What each unit in rtl/ must compute, stated in NumPy and not in the RTL's terms."""

import numpy as np

BF16_NAN = 0x7FC0
FP8_ACCUMULATOR_LSB = 2.0**-18


def requantise(acc, scale, shift):
    """Exact in float64: the products stay far below 2^53."""
    scaled = np.asarray(acc, np.float64) * scale / 2.0**shift
    return np.clip(np.floor(scaled + 0.5), -128, 127).astype(np.int8)


def matmul(a, w, scale, shift):
    return requantise(a.astype(np.int64) @ w.astype(np.int64), scale, shift)


def fp8_value(codes):
    """E4M3: bias 7, subnormals, no infinities, and NaN where all seven bits are set."""
    codes = np.asarray(codes, np.int64)
    exponent, fraction = (codes >> 3) & 15, (codes & 7) / 8
    magnitude = np.where(exponent == 0, fraction * 2.0**-6, (1 + fraction) * 2.0 ** (exponent - 7))
    magnitude = np.where(codes & 0x7F == 0x7F, np.nan, magnitude)
    return np.where(codes & 0x80, -magnitude, magnitude)


def bf16_product(a, b):
    """Rounds to nearest even, and flushes subnormal inputs and results to zero."""
    with np.errstate(invalid="ignore", over="ignore"):
        exact = _flush(_bf16_value(a)) * _flush(_bf16_value(b))
        significand, exponent = np.frexp(exact)
        rounded = _flush(np.ldexp(np.rint(significand * 256) / 256, exponent))
        codes = rounded.astype(np.float32).view(np.uint32) >> 16
    return np.where(np.isnan(exact), BF16_NAN, codes)


def _bf16_value(codes):
    return (np.asarray(codes, np.uint32) << 16).view(np.float32).astype(np.float64)


def _flush(values):
    return np.where(np.abs(values) < 2.0**-126, np.copysign(0.0, values), values)
