# Each target makes its own virtual environment. PYTHON must be 3.11 or later.
PYTHON ?= python3
PYTEST = -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-pandas-plink verify verify-quick lint clean

demo: .venv-demo/ready
	.venv-demo/bin/hdherit example demo
	.venv-demo/bin/hdherit run --bfile demo/genotypes --expression demo/expression.bed.gz \
		--covariates demo/covariates.tsv --out demo/h2.tsv
	.venv-demo/bin/hdherit summary demo/h2.tsv
	.venv-demo/bin/hdherit report demo/h2.tsv --out demo/h2.html

test: .venv/ready
	.venv/bin/python $(PYTEST)

# This extra holds numpy at 1.26, so it has its own environment, without VCF. Python 3.11 and 3.12 only.
# The long simulations check the statistics and not numpy, so they run in `make test` alone.
test-pandas-plink: .venv-pandas-plink/ready
	.venv-pandas-plink/bin/python $(PYTEST) \
		-k "not (vcf or test_coverage or cover_in or uniform or theorem_2 or too_liberal or slides_table)" \
		tests/core/*.py tests/python/test_arrays_and_files.py tests/python/test_labels.py tests/effects tests/cli/test_r*.py \
		tests/cluster/test_chunks.py $(addprefix tests/inputs/test_,annotation.py covariates.py expression.py) \
		tests/inputs/pandas_plink_checks.py

verify: .venv/ready
	.venv/bin/python -m verification

verify-quick: .venv/ready
	.venv/bin/python -m verification --quick

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

clean:
	rm -rf .venv .venv-demo .venv-pandas-plink .verification demo

.venv/ready: EXTRAS = [test,lint,vcf,bgen,anndata,lasso,workflow,verification]
.venv-pandas-plink/ready: EXTRAS = [test,lasso,pandas-plink]

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable '.$(EXTRAS)'
	touch $@
