#!/bin/bash
# Submits one `hdherit run` as a Slurm array, and a job that merges the parts once all have succeeded.
set -euo pipefail

usage="Usage: submit.sh [--SBATCH_OPTION=VALUE]... CHUNKS OUT RUN_OPTION...
Example: submit.sh --mem=8G 20 h2.tsv --bfile genotypes --expression liver.bed.gz"

refuse() {
    printf 'Error: %s\n%s\n' "$1" "$usage" >&2
    exit 2
}

# The memory is not set in scan.sbatch, where --mem would clash with --mem-per-cpu.
memory=--mem=4G scan_options=() merge_options=()
while [[ ${1-} == -* ]]; do
    case $1 in
    -h | --help) echo "$usage" && exit ;;
    --mem=* | --mem-per-cpu=*) memory=$1 ;;
    --array=* | --cpus-per-task=* | --time=* | --dependency=*) scan_options+=("$1") ;;
    --*=*) scan_options+=("$1") merge_options+=("$1") ;;
    *) refuse "write sbatch options as --name=value, not as '$1'." ;;
    esac
    shift
done
(($# >= 3)) || refuse "give the number of chunks, the output file and the options of hdherit run."
chunks=$1 out=$2
shift 2
[[ $chunks =~ ^[1-9][0-9]*$ ]] || refuse "CHUNKS is a whole number from 1, not '$chunks'."
[[ $out =~ \.(tsv|tsv\.gz|parquet)$ ]] || refuse "OUT must end in .tsv, .tsv.gz or .parquet, not '$out'."
for word; do
    case ${word%%=*} in
    --chunk | --out | --dry-run) refuse "leave out ${word%%=*}; CHUNKS and OUT say what is written." ;;
    esac
done

here=$(dirname -- "$(realpath -- "$0")")
parts=$out.parts
# In the name of a Slurm log, % starts a pattern and a backslash turns all patterns off.
[[ $(realpath -m -- "$parts") != *\\* ]] || refuse "Slurm cannot write logs to a path with a backslash."
command -v hdherit >/dev/null || refuse "hdherit is not on PATH. Activate its environment first."
logs=${parts//%/%%}
mkdir -p -- "$parts"

scan=$(sbatch --parsable --array="1-$chunks" --output="$logs/scan_%a.log" "$memory" \
    ${scan_options[@]+"${scan_options[@]}"} "$here/scan.sbatch" "$chunks" "$parts" "$@")
scan=${scan%%;*}
echo "Scan: job $scan"
merge=$(sbatch --parsable --output="$logs/merge.log" ${merge_options[@]+"${merge_options[@]}"} \
    --dependency="afterok:$scan" --kill-on-invalid-dep=yes "$here/merge.sbatch" "$chunks" "$parts" "$out")
echo "Merge: job ${merge%%;*}"
echo "Logs and parts: $parts"
