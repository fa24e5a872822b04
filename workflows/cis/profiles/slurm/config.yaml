# snakemake --profile workflows/cis/profiles/slurm
# CPUs, memory and time come from the workflow's config.
executor: slurm
jobs: 100
# Each retry asks for more, and a scan goes on from its checkpoint.
retries: 2
rerun-incomplete: true
keep-going: true
latency-wait: 60
# Otherwise the job's command passes through one more shell, unprotected.
slurm-pass-command-as-script: true

# If your cluster needs them:
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition

# If `sacct` says that accounting is disabled:
# slurm-status-command: squeue
