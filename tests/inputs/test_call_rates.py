import numpy as np
import pytest

from hdherit.inputs.genotypes.aligned import load_genotypes_alone
from hdherit.inputs.sources import gather_sources
from tests.inputs.test_markers import CHROMOSOMES, by_chromosome, spread
from tests.inputs.tiny import N_SAMPLES, assert_same


def lose_calls(tiny, samples, share):
    calls = tiny.calls[:, samples]
    tiny.calls[:, samples] = np.where(np.random.default_rng(0).random(calls.shape) < share, np.nan, calls)


def test_samples_with_nearly_no_calls_are_dropped_and_counted(tiny, log):
    lose_calls(tiny, slice(6), 0.95)
    found = tiny.scan()
    assert "6 with nearly no genotype calls" in log.text
    assert tiny.load().counts["samples_without_calls"] == 6
    assert [iid for _, iid in load_genotypes_alone(gather_sources(bfile=tiny.bfile())).sample_ids] == (
        tiny.samples[6:]
    )
    tiny.keep_samples(range(6, N_SAMPLES))
    assert_same(found, tiny.scan())


@pytest.mark.parametrize("split", [False, True])
def test_the_same_samples_are_dropped_whatever_chr_says(tiny, split):
    spread(tiny)
    tiny.calls[:, 0] = np.nan
    tiny.calls[CHROMOSOMES["22"], 1] = np.nan
    tiny.calls[: CHROMOSOMES["22"].start, 2] = np.nan
    files = by_chromosome(tiny, "bed") if split else {}
    for chromosomes in (None, 2, 22, "X"):
        assert tiny.load(**files, chromosomes=chromosomes).samples == tiny.samples[1:]


def test_calls_that_everyone_often_lacks_drop_no_one(tiny):
    lose_calls(tiny, slice(None), 0.55)
    assert tiny.load().samples == tiny.samples


def test_short_scaffolds_are_judged_together_and_a_few_variants_not_at_all(tiny):
    for number, variant in enumerate(tiny.variants):
        variant[0] = f"scaffold{number // 2}"
    lose_calls(tiny, slice(1), 0.9)
    assert tiny.load().samples == tiny.samples[1:]
    tiny.keep_variants(range(20))
    assert tiny.load().samples == tiny.samples
