#!/usr/bin/env bash
# Cuts the sample from Debian's qtltools-example 1.3.1: the genes that start within two megabases
# of chromosome 22, and every SNP of their default windows.
#   apt-get install qtltools-example plink2
#   bash cut.sh OUT_DIR [examples.tar.xz]
set -euo pipefail
out=$1
archive=${2:-/usr/share/doc/qtltools/examples/examples.tar.xz}
first=41000000 last=43000000 flank=1000000

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
tar -xf "$archive" -C "$work"
unpacked() { find "$work" -name "$1"; }

plink2 --silent --vcf "$(unpacked genotypes.chr22.vcf.gz)" --double-id --make-bed --out "$work/genotypes" \
    --chr 22 --from-bp $((first - flank)) --to-bp $((last + flank))
mkdir -p "$out"
cp "$work"/genotypes.{bed,bim,fam} "$out"
gzip -dc "$(unpacked genes.50percent.chr22.bed.gz)" |
    awk -v first=$first -v last=$last 'NR == 1 || ($3 >= first && $3 <= last)' | gzip -9n > "$out/expression.bed.gz"
# The covariates are named by long file paths; keep the last part.
gzip -dc "$(unpacked genes.covariates.pc50.txt.gz)" |
    awk -v OFS='\t' '{ sub(".*/", "", $1); $1 = $1; print }' > "$out/covariates.tsv"
