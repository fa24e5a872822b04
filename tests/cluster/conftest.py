import gzip

import pytest

from tests.support import SAMPLE_FILES, as_arguments, hdherit


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Options for 330 genes: five shifted copies of the sample's, and some that cannot slide or fit."""
    header, *rows = (
        line.split("\t")
        for line in gzip.decompress(SAMPLE_FILES["expression"].read_bytes()).decode().splitlines()
    )
    genes = []
    for copy in range(5):
        for chrom, start, end, name, *rest in reversed(rows):
            genes.append(
                [chrom, str(int(start) + 9000 * copy), str(int(end) + 9000 * copy), f"{name}-{copy}", *rest]
            )
    genes.insert(7, ["chr1", *rows[0][1:3], "NA", *rows[0][4:]])
    genes.insert(99, ["chr22", "5", "6", "far", *rows[0][4:]])
    genes.insert(150, [*rows[3][:3], "constant", *rows[3][4:6], *["1"] * 358])
    genes.insert(200, [*rows[9][:3], "incomplete", *rows[9][4:-1], "NA"])
    genes.insert(250, [*rows[9][:3], "=SUM(A1)", *rows[20][4:]])
    path = tmp_path_factory.mktemp("study") / "expression.bed"
    path.write_text("".join("\t".join(row) + "\n" for row in [header, *genes]))
    return SAMPLE_FILES | {"expression": path, "window": "300kb"}


@pytest.fixture(scope="session")
def uninterrupted(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole") / "h2.parquet"
    done = hdherit("run", *as_arguments(study), "--threads", 1, "--out", out)
    assert done.returncode == 0, done.stderr
    return out
