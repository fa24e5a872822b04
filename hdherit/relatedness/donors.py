"""Samples with one genome: twins, several samples from one donor, or one sample entered twice."""

from collections.abc import Sequence

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.samples import SampleId
from hdherit.inputs.study import Study
from hdherit.inputs.tables.text import counted, quoted
from hdherit.model.families import Sparse, sparse_matrix

_PAIRS_NAMED = 20
_GENES_TO_TELL, _BY_CHANCE = 100, 1e-6


def refuse_copies(study: Study, pairs: Integers) -> None:
    """One sample entered twice is no repeat: it has no noise of its own, and would count double."""
    values, copies = study.genes.values, []
    for one, other in pairs.tolist() if values.size else ():
        if (np.abs(values[:_GENES_TO_TELL, one] - values[:_GENES_TO_TELL, other]) > 0).any():
            continue
        both = np.flatnonzero(~np.isnan(values[:, one] + values[:, other]))
        if (values[both, one] == values[both, other]).all():
            # Zeros and other common values can agree by chance.
            sharing = (values[both[:_GENES_TO_TELL]] == values[both[:_GENES_TO_TELL], one, None]).mean(axis=1)
            if sharing.prod() < _BY_CHANCE:
                copies.append((one, other))
    if copies:
        raise InputError(
            f"{name_identical(study.samples, np.array(copies))}. So is their expression, so each is one "
            "sample entered twice. Leave out one of each pair with --remove, or from --id-map."
        )


def name_identical(names: Sequence[str], pairs: Integers, limit: int = _PAIRS_NAMED) -> str:
    named = [f"{quoted(names[one])} and {quoted(names[other])}" for one, other in pairs[:limit]]
    more = "; ..." if len(pairs) > limit else ""
    return f"Genotypes are identical in {counted(len(pairs), 'pair')} of samples: {'; '.join(named)}{more}"


def donors_of(genotypes: Genotypes) -> Integers | None:
    """Each sample's donor, numbered from 0 in the order of their first samples; None if none has two."""
    if len(set(genotypes.sample_ids)) == len(genotypes.sample_ids):
        return None
    numbers: dict[SampleId, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in genotypes.sample_ids], np.int64)


def first_samples(donors: Integers) -> Integers:
    return np.unique(donors, return_index=True)[1]


def of_donors(covariates: Floats, donors: Integers) -> Floats:
    """Donors × the covariates that are the same in all of a donor's samples."""
    firsts = covariates[first_samples(donors)]
    return np.asarray(firsts[:, np.isclose(firsts[donors], covariates, rtol=1e-9, atol=0).all(axis=0)])


def same_donor(donors: Integers) -> Sparse:
    """Samples × samples, with 1 for two samples of one donor."""
    members = sparse_matrix(np.arange(len(donors)), donors, 1.0, (len(donors), donors.max(initial=0) + 1))
    return (members @ members.T).tocsr()
