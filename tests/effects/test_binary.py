import subprocess

import numpy as np
import pytest
from scipy import stats

from hdherit.analyses.effects.binary import likelihood_ratio_scale
from tests import support
from tests.effects.cohort import CAUSAL, MIRROR, RARE, N, P, invoke, numbers, read_columns, write_table


def test_the_usual_estimates_are_plink2s(effects, cohort, tmp_path):
    write_table(tmp_path / "y.tsv", ["IID", "y"], zip(cohort.samples, cohort.genes["on12"], strict=True))
    (tmp_path / "p.fam").write_text("".join(f"0 {name} 0 0 0 -9\n" for name in cohort.samples))
    options = "--fam p.fam --pheno y.tsv --glm hide-covar omit-ref no-firth --threads 1 --memory 640 --out p"
    inputs = ["--bfile", cohort.files["bfile"], "--covar", cohort.files["covariates"]]
    subprocess.run([support.program("plink2"), *inputs, *options.split()], cwd=tmp_path, check=True)
    theirs, ours = read_columns(tmp_path / "p.y.glm.logistic"), effects("on12", "--binary").columns
    assert ours["effect_allele"] == theirs["A1"]
    fitted = np.arange(P) != RARE
    odds, se = numbers(theirs["OR"])[fitted], numbers(theirs["LOG(OR)_SE"])[fitted]
    assert numbers(ours["estimate_mle"])[fitted] == pytest.approx(np.log(odds), abs=1e-3)
    assert numbers(ours["se_mle"])[fitted] == pytest.approx(se, rel=2e-3)
    assert numbers(ours["ci_high"])[MIRROR] == pytest.approx(-numbers(ours["ci_low"])[CAUSAL], abs=1e-5)
    assert numbers(ours["ci_low"])[CAUSAL] > 0


def test_every_coding_of_on_and_off_gives_the_same_table(effects, cohort):
    first = effects("on01", "--binary")
    assert first.provenance["gene"]["n_on"] == cohort.genes["on01"].sum()
    assert first.provenance["options"]["normalize"] == "none"
    for arguments in (("on12",), ("counts",), ("signed", "--on-above", 0)):
        assert effects(*arguments, "--binary").columns | {"gene_id": ["on01"] * P} == first.columns


def test_the_rescaled_p_value_counts_the_intercept_covariates_and_snp(effects):
    columns = effects("on01", "--binary").columns
    expected = stats.chi2.sf(numbers(columns["r"]) ** 2 / likelihood_ratio_scale(6 / N), 1)
    assert numbers(columns["p_value_scc"]) == pytest.approx(expected, rel=1e-4, nan_ok=True)


def test_the_rescaled_p_value_is_missing_when_half_the_samples_are_spent(effects, cohort, tmp_path):
    # Pairs of one on and one off sample share their covariates, so nothing is separated.
    on = cohort.genes["on01"] == 1
    pairs = min(on.sum(), (~on).sum())
    chosen = np.array(cohort.samples)[[*np.flatnonzero(on)[:pairs], *np.flatnonzero(~on)[:pairs]]]
    rows = [(name, f"pair{place % pairs}") for place, name in enumerate(chosen)]
    done = effects("on01", "--binary", covariates=write_table(tmp_path / "pairs.tsv", ["IID", "pair"], rows))
    assert done.provenance["gene"]["kappa"] > 0.5
    assert done.provenance["gene"]["alpha"] is None
    assert done.columns["status"][CAUSAL] == "ok"
    assert set(done.columns["p_value_scc"]) == {"NA"}


def test_a_snp_that_separates_has_a_status_and_no_numbers(effects):
    done = effects("on01", "--binary")
    names = list(done.columns)
    assert done.columns["status"] == ["separated_by_snp" if row == RARE else "ok" for row in range(P)]
    assert {done.columns[name][RARE] for name in names[names.index("status") + 1 :]} == {"NA"}
    assert "Separated SNPs" in done.log


def test_covariates_that_separate_all_or_some_samples_give_a_status(effects, cohort, tmp_path):
    rows = zip(cohort.samples, np.where(cohort.copies[RARE], "all_on", "mixed"), strict=True)
    batch = write_table(tmp_path / "batch.tsv", ["IID", "batch"], rows)
    for done in (effects("predictable", "--binary"), effects("on01", "--binary", "--covariates", batch)):
        assert set(done.columns["status"]) == {"separated_by_covariates"}
        assert set(done.columns["p_value"]) == {"NA"}
        assert "Use fewer covariates" in done.log


def test_threads_do_not_change_the_table():
    arguments = ["--gene", "ENSG00000232710", "--binary", "--window", "100kb", "--out", "-"]
    one, two = (invoke("effects", support.SAMPLE_FILES, *arguments, "--threads", n).stdout for n in (1, 2))
    assert one == two
    assert len({line.rsplit("\t")[-1] for line in one.splitlines()}) > 100
