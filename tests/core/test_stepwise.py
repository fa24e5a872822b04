"""Forward selection, against fitting each model anew."""

import numpy as np
import pytest

from hdherit.model.stepwise import Stepwise
from tests.core.cohorts import linked_dosages


@pytest.mark.parametrize("ridge", [0, 20])
def test_each_gain_is_what_a_further_snp_takes_from_the_penalized_residual(ridge):
    rng = np.random.default_rng(0)
    X, y = linked_dosages(rng, 80, 12) + rng.normal(0, 0.1, (80, 12)), rng.normal(size=80)

    def explained(snps):
        return (
            y
            @ X[:, snps]
            @ np.linalg.solve(X[:, snps].T @ X[:, snps] + ridge * np.eye(len(snps)), y @ X[:, snps])
        )

    selection = Stepwise(X.T, y @ X, (X * X).sum(axis=0), 4, ridge)
    for snp in (3, 4, 9, 0):
        chosen = selection.chosen
        expected = [
            0 if each in chosen else explained([*chosen, each]) - explained(chosen) for each in range(12)
        ]
        assert selection.gains() == pytest.approx(expected)
        assert selection.choose(snp) ** 2 == pytest.approx(expected[snp])
        selection.take_out()
