FINEMAP_PART = PARTS / "finemap_{chunk}-of-{chunks}"


rule finemap:
    input:
        lambda wildcards: PLAN.runs[wildcards.tissue].inputs,
        KINSHIP,
        PRIOR,
    output:
        finemap_files(FINEMAP_PART),
    log:
        LOGS / "finemap_{chunk}-of-{chunks}.log",
    conda:
        ENVIRONMENT
    threads: config["threads"]
    resources:
        **attempts(config, "finemap"),
    params:
        hdherit=HDHERIT,
        arguments=lambda wildcards: PLAN.runs[wildcards.tissue].arguments,
        prior=PRIOR_OPTION,
        fingerprint=lambda wildcards: PLAN.runs[wildcards.tissue].fingerprint,
        folder=subpath(output[0], parent=True),
        kinship=KINSHIP_OPTION,
        snakemake_mb=SNAKEMAKE_MB,
    shell:
        "{params.hdherit:q} finemap {params.arguments:q} {params.prior:q} {params.kinship}"
        " --chunk {wildcards.chunk}/{wildcards.chunks} --threads {threads}"
        " --memory $(({resources.mem_mb} - {params.snakemake_mb}))M --out {params.folder:q} 2> {log:q}"


rule merge_finemap:
    input:
        expand(rules.finemap.output, **CHUNKS, allow_missing=True),
    output:
        finemap_files(OUT / "{tissue}.finemap"),
    log:
        LOGS / "merge_finemap.log",
    conda:
        ENVIRONMENT
    resources:
        **attempts(config, "merge"),
    params:
        hdherit=HDHERIT,
        fingerprint=lambda wildcards: PLAN.runs[wildcards.tissue].fingerprint,
        parts=lambda wildcards: expand(FINEMAP_PART, tissue=wildcards.tissue, **CHUNKS),
        folder=subpath(output[0], parent=True),
    shell:
        "{params.hdherit:q} merge {params.parts:q} --out {params.folder:q} 2> {log:q}"


rule export:
    input:
        rules.merge_finemap.output,
    output:
        directory(OUT / "{tissue}.{client}"),
    log:
        LOGS / "export_{client}.log",
    conda:
        ENVIRONMENT
    resources:
        **attempts(config, "scan"),
    params:
        hdherit=HDHERIT,
        arguments=lambda wildcards: PLAN.export(wildcards.tissue, wildcards.client).arguments,
        fingerprint=lambda wildcards: PLAN.export(wildcards.tissue, wildcards.client).fingerprint,
        folder=subpath(input[0], parent=True),
    shell:
        "{params.hdherit:q} export {params.folder:q} --format {wildcards.client} {params.arguments:q}"
        " --allow-empty --out {output:q} 2> {log:q}"
