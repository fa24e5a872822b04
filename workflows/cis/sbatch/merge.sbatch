#!/bin/bash
#SBATCH --job-name=hdherit-merge
#SBATCH --mem=2G
#SBATCH --time=10

# Joins what scan.sbatch wrote: sbatch merge.sbatch CHUNKS PARTS_FOLDER OUT
set -euo pipefail
shopt -s nullglob
chunks=$1 parts=$2 out=$3
exec hdherit merge --out "$out" -- "$parts"/*-of-"$chunks".parquet
