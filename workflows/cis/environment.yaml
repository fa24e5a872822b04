# Used only with --software-deployment-method conda. The Snakefile sets HDHERIT_CHECKOUT.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - --editable "${HDHERIT_CHECKOUT}[vcf,lasso]"
