"""Angles in exact arithmetic, so that equal angles give equal floats and a tie stays a tie."""

import numpy as np


def squared_chords(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """2 - 2 cos between paired rows. Each ratio of two exact integers is rounded once."""
    bits = (53 - a.shape[1].bit_length()) // 2  # Sums of such digits' products are exact.
    digits_a, digits_b = _digits(a, bits), _digits(b, bits)
    products = _dot(digits_a, digits_b, bits)
    norms = _dot(digits_a, digits_a, bits) * _dot(digits_b, digits_b, bits)
    cosines = np.sqrt((products**2 / norms).astype(float))
    squared_sines = ((norms - products**2) / norms).astype(float)
    # For a small angle, this form of 1 - cos loses no digits.
    return 2 * np.where(products > 0, squared_sines / (1 + cosines), 1 + cosines)


def _digits(rows: np.ndarray, bits: int) -> np.ndarray:
    """(rows, digits, features): each row, scaled to whole numbers, in base 2**bits."""
    rest = rows.astype(np.float64)
    _, exponents = np.frexp(np.abs(rest).max(axis=1, keepdims=True))
    rest, digits = np.ldexp(rest, -exponents), []
    while rest.any():
        rest *= 2.0**bits
        digits.append(np.trunc(rest))
        rest -= digits[-1]
    return np.stack(digits, axis=1)


def _dot(a: np.ndarray, b: np.ndarray, bits: int) -> np.ndarray:
    """Python's unbounded integers, one for each pair of rows."""
    by_digit = (a @ b.swapaxes(1, 2)).astype(np.int64).astype(object)
    places = np.add.outer(np.arange(a.shape[1])[::-1], np.arange(b.shape[1])[::-1])
    return (by_digit << (bits * places).astype(object)).sum(axis=(1, 2))
