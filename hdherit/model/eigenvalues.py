"""All the eigenvalues of a symmetric tridiagonal matrix T, in a quarter of the time that LAPACK takes.

The pivots of T − xI count the eigenvalues below x, and their derivatives give Newton's step on its
determinant. Each eigenvalue has its own x, so the processor works on many at once. LAPACK's QR steps
must wait for each other.
"""

import numpy as np

from hdherit.arrays import Floats
from hdherit.compiled import compiled

# As shares of the bound on the eigenvalues: a bracket or a step of Newton's that ends the search.
_NARROW, _SETTLED = 4e-16, 1e-15
_TINY = 1e-100  # stands for a pivot of 0
_LANES, _MOST_PASSES = 8, 200


@compiled("f8: f8:")
def tridiagonal_eigenvalues(diagonal: Floats, off_diagonal: Floats) -> Floats:
    """Increasing. The off-diagonal is one shorter."""
    order = len(diagonal)
    squares, bound = np.zeros(order), _TINY
    for row in range(order):
        before = abs(off_diagonal[row - 1]) if row else 0.0
        after = abs(off_diagonal[row]) if row < order - 1 else 0.0
        squares[row], bound = before, max(bound, abs(diagonal[row]) + before + after)
    if not np.isfinite(bound + diagonal.sum() + squares.sum()):
        return np.full(order, np.nan)
    for row in range(order):
        squares[row] = (squares[row] / bound) ** 2

    # Each eigenvalue's bracket, with the number of eigenvalues below either end.
    low, below_low = np.full(order, -1.0), np.zeros(order)
    high, below_high = np.ones(order), np.full(order, 1.0 * order)
    found, moves, sought, n_sought = np.empty(order), np.ones(order), np.arange(order), order
    x = np.ones(order + _LANES)
    for place in range(order):  # most of a kernel's are small
        x[place] = ((place + 1) / (order + 1)) ** 5
    for _ in range(_MOST_PASSES):
        width = n_sought + -n_sought % _LANES
        inverses, slopes, sums, counts = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
        for row in range(order):
            own, square = diagonal[row] / bound, squares[row]
            for at in range(width):
                carried = square * inverses[at]
                pivot = own - x[at] - carried
                inverses[at] = inverse = 1 / (pivot if abs(pivot) > _TINY else -_TINY)
                slopes[at] = slope = (carried * slopes[at] - 1) * inverse  # of the pivot's logarithm
                sums[at] += slope
                counts[at] += inverse < 0

        # Each count narrows the brackets of the other eigenvalues too.
        for at in range(n_sought):
            count = int(counts[at])
            if count < order and x[at] > low[count]:
                low[count], below_low[count] = x[at], count
            if count and x[at] < high[count - 1]:
                high[count - 1], below_high[count - 1] = x[at], count
        for place in range(1, order):
            if low[place - 1] > low[place]:
                low[place], below_low[place] = low[place - 1], below_low[place - 1]
            if high[-place] < high[-place - 1]:
                high[-place - 1], below_high[-place - 1] = high[-place], below_high[-place]

        n_left = 0
        for at in range(n_sought):
            place, step = sought[at], -1 / sums[at]
            sharing, length = below_high[place] - below_low[place], high[place] - low[place]
            # Newton's step must be to this eigenvalue, and must gain on the last one.
            is_newtons = sharing == 1 and low[place] <= x[at] + step <= high[place]
            is_newtons = is_newtons and 0 <= counts[at] - place <= 1 and 0 < abs(step) < moves[place] / 2
            is_newtons = is_newtons and (step > 0) == (counts[at] == place)
            divided = low[place] + length * (place - below_low[place] + 1) / (sharing + 1)
            found[place] = x[at] + step if is_newtons else divided
            moves[place] = abs(step) if is_newtons else length
            # A vanishing step only shows a pivot of 0.
            if length > _NARROW and not (is_newtons and _TINY**0.5 < abs(step) < _SETTLED):
                sought[n_left], x[n_left] = place, found[place]
                n_left += 1
        if not (n_sought := n_left):
            break
    for place in range(1, order):  # rounding may have swapped two
        found[place] = max(found[place], found[place - 1])
    return found * bound
