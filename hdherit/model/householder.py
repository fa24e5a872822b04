"""Householder's reduction of a symmetric matrix to tridiagonal form, which is most of a gene's arithmetic.

LAPACK passes over the matrix once to multiply it by a reflector, and again to update it. The loop here does
both in one pass, along rows that are aligned in memory. That is faster while the matrix fits in the cache.
"""

from dataclasses import dataclass
from math import copysign, sqrt

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, lapack

from hdherit.arrays import Floats
from hdherit.compiled import aligned_rows, compiled

BY_LAPACK_ABOVE = 2000
# dsytrd takes its block size from the workspace; 16 is faster than LAPACK's own 32 at these orders.
DSYTRD_BLOCK = 16
_NOTHING = 1e-200  # a smaller sum of squares could not be inverted safely


@dataclass(frozen=True)
class Reflectors:
    """Their product is P. Each is I − scale·uu', and its u is a row with the coordinates in reverse."""

    vectors: Floats
    scales: Floats

    def times(self, rows: Floats, transposed: bool) -> Floats:
        """Pv or P'v for each row v. A coordinate beyond the matrix's own stays as it is."""
        product = rows.astype(np.float64)
        own = product[:, len(self.scales) - 1 :: -1].copy()
        _reflect(self.vectors, self.scales, transposed, own)
        product[:, : len(self.scales)] = own[:, ::-1]
        return product


def tridiagonalize(lower_triangle: Floats) -> tuple[Floats, Floats, Reflectors]:
    """The diagonal and off-diagonal of T, and P, where the matrix is PTP'. It may be overwritten."""
    order = len(lower_triangle)
    if order > BY_LAPACK_ABOVE or lower_triangle.dtype == np.float32:
        return _by_lapack(lower_triangle)
    matrix = aligned_rows(order, order)
    matrix[:, :order] = lower_triangle.T[::-1, ::-1]
    diagonal, off_diagonal, scales = _reduce(matrix, aligned_rows(4, order))
    return diagonal[::-1], off_diagonal[:0:-1], Reflectors(matrix, scales)


@compiled("", writes="f8:: f8::", sums_in_any_order=True)
def _reduce(matrix: Floats, room: Floats) -> tuple[Floats, Floats, Floats]:
    """From the last row of a lower triangle to the first. Each row becomes its reflector u.

    A reflector v takes vw' + wv' off the matrix A. That is put off until the next one needs Au.
    """
    order = len(matrix)
    diagonal, off_diagonal, scales = np.empty(order), np.zeros(order), np.zeros(order)
    u, a_u, v, w = room[0], room[1], room[2], room[3]
    for last in range(order - 1, -1, -1):
        own, squares = matrix[last], 0.0
        for at in range(last):
            own[at] -= v[last] * w[at] + w[last] * v[at]
            squares += own[at] * own[at]
        diagonal[last] = own[last] - 2 * v[last] * w[last]
        if last and not squares < _NOTHING:
            off_diagonal[last] = beside = -copysign(sqrt(squares), own[last - 1])
            scales[last] = 1 / (squares - beside * own[last - 1])
            own[last - 1] -= beside
        for at in range(last):
            u[at], a_u[at] = own[at], 0.0

        for top in range(0, last, 4):
            shared = top if top + 4 <= last else 0  # columns in which four rows are taken together
            for row in range(top, min(top + 4, last)):
                total = 0.0
                for at in range(np.uint64(shared), np.uint64(row)):
                    matrix[row, at] = entry = matrix[row, at] - v[row] * w[at] - w[row] * v[at]
                    total += entry * u[at]
                    a_u[at] += entry * u[row]
                matrix[row, row] -= 2 * v[row] * w[row]
                a_u[row] += total + matrix[row, row] * u[row]
            if shared:
                row0, row1, row2, row3 = matrix[top], matrix[top + 1], matrix[top + 2], matrix[top + 3]
                u0, u1, u2, u3 = u[top], u[top + 1], u[top + 2], u[top + 3]
                v0, v1, v2, v3 = v[top], v[top + 1], v[top + 2], v[top + 3]
                w0, w1, w2, w3 = w[top], w[top + 1], w[top + 2], w[top + 3]
                sum0 = sum1 = sum2 = sum3 = 0.0
                for at in range(shared):
                    u_at, v_at, w_at = u[at], v[at], w[at]
                    row0[at] = a0 = row0[at] - v0 * w_at - w0 * v_at
                    row1[at] = a1 = row1[at] - v1 * w_at - w1 * v_at
                    row2[at] = a2 = row2[at] - v2 * w_at - w2 * v_at
                    row3[at] = a3 = row3[at] - v3 * w_at - w3 * v_at
                    sum0, sum1 = sum0 + a0 * u_at, sum1 + a1 * u_at
                    sum2, sum3 = sum2 + a2 * u_at, sum3 + a3 * u_at
                    a_u[at] += a0 * u0 + a1 * u1 + a2 * u2 + a3 * u3
                for row, total in enumerate((sum0, sum1, sum2, sum3), top):
                    a_u[row] += total

        u_a_u, scale = 0.0, scales[last]
        for at in range(last):
            u_a_u += u[at] * a_u[at]
        along = scale * u_a_u / 2
        for at in range(last):
            v[at], w[at] = u[at], scale * (a_u[at] - along * u[at])
    return diagonal, off_diagonal, scales


@compiled("f8:: f8: b1", writes="f8::", sums_in_any_order=True)
def _reflect(vectors: Floats, scales: Floats, transposed: bool, rows: Floats) -> None:
    for step in range(1, len(scales)):
        length = len(scales) - step if transposed else step
        u = vectors[length]
        for row in range(len(rows)):
            own, along = rows[row], 0.0
            for at in range(length):
                along += u[at] * own[at]
            along *= scales[length]
            for at in range(length):
                own[at] -= along * u[at]


class _PackedReflectors(Reflectors):
    """As dormqr takes them, for rows with one coordinate beyond the matrix's own."""

    def times(self, rows: Floats, transposed: bool) -> Floats:
        product, multiply = rows.copy(), lapack.get_lapack_funcs("ormqr", (self.vectors,))
        # P leaves the first coordinate alone.
        if len(self.scales):
            # A workspace this small selects the unblocked code, which is faster on a few vectors.
            rest = multiply(
                "L", "T" if transposed else "N", self.vectors, self.scales, rows[:, 1:].T, len(rows)
            )
            product[:, 1:-1] = rest[0][:-1].T
        return product


def _by_lapack(lower_triangle: Floats) -> tuple[Floats, Floats, Reflectors]:
    reduce = lapack.get_lapack_funcs("sytrd", (lower_triangle,))
    packed, diagonal, off_diagonal, scales, _ = reduce(
        lower_triangle, lower=True, lwork=len(lower_triangle) * DSYTRD_BLOCK, overwrite_a=True
    )
    if diagonal.dtype == np.float32:
        diagonal, off_diagonal = diagonal.astype(np.float64), off_diagonal.astype(np.float64)
        # Rounding may leave an eigenvalue below 0, and V(h) would then be no covariance near h = 1.
        least = eigvalsh_tridiagonal(diagonal, off_diagonal, select="i", select_range=(0, 0))[0]
        diagonal -= min(least, 0.0)
    return diagonal, off_diagonal, _PackedReflectors(_reflectors_for_dormqr(packed), scales)


def _reflectors_for_dormqr(packed: Floats) -> Floats:
    """dsytrd's k − 1 reflectors, for coordinates 1 to k, without copying them.

    The result equals `np.vstack([packed[1:, :-1], zeros])`: dsytrd keeps each reflector one row lower
    than dormqr expects it, and the row of zeros leaves the extra dimension alone. In column-major
    memory that is the same storage read from its second element on, so that the top of each column
    becomes the bottom of the column before. The top row holds nothing still needed, and is set to 0.
    """
    order = len(packed)
    packed[0] = 0
    from_second_element = packed.ravel(order="F")[1:]
    return from_second_element[: order * (order - 1)].reshape((order, order - 1), order="F")
