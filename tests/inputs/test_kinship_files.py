import json
from contextlib import suppress

import numpy as np
import pytest

from hdherit import InputError
from hdherit.inputs import kinship
from hdherit.inputs.kinship import Extra, read_kinship, write_kinship
from tests.inputs.tiny import N_SAMPLES, plink2, run


@pytest.fixture
def cohort(tiny, monkeypatch):
    """Files with shuffled samples, the genotypes of all but five, and GCTA's matrix in both orders."""
    monkeypatch.setattr(kinship, "_ROWS_AT_ONCE", 16)
    tiny.keep_samples(np.random.default_rng(0).permutation(N_SAMPLES))
    frequency = tiny.calls.mean(axis=1, keepdims=True) / 2
    scaled = (tiny.calls - 2 * frequency) / np.sqrt(2 * frequency * (1 - frequency))
    tiny.matrix = scaled.T @ scaled / len(scaled)
    study = tiny.load(remove=tiny.samples[3:8])
    tiny.rows = [tiny.samples.index(name) for name in study.samples]
    tiny.analysed, tiny.expected = study.genotypes, tiny.matrix[np.ix_(tiny.rows, tiny.rows)]
    return tiny


def made_by(cohort, program, *arguments):
    arguments = ("--bfile", cohort.bfile(), *arguments, "--out", cohort.folder / "k")
    plink2(*arguments) if program == "plink2" else run(program, *arguments, "--threads", 1, "--memory", 64)


def refusal(cohort, name):
    with pytest.raises(InputError) as caught:
        read_kinship(cohort.folder / name, cohort.analysed)
    return str(caught.value)


def table_rows(cohort):
    rows = zip(cohort.samples, cohort.matrix.tolist(), strict=True)
    return [["id", *cohort.samples], *([name, *row] for name, row in rows)]


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("plink1.9 --make-grm-bin", "k k.grm k.grm.bin k.grm.id k.grm.N.bin"),
        ("plink2 --make-grm-bin", "k"),
        ("plink1.9 --make-rel", "k k.rel k.rel.id"),
        ("plink1.9 --make-rel square gz", "k.rel.gz"),
        ("plink1.9 --make-rel square0", "k"),
        ("plink1.9 --make-rel triangle bin", "k.rel.bin"),
        ("plink2 --make-rel", "k"),
        ("plink2 --make-rel square zs", "k k.rel.zst"),
        ("plink2 --make-rel bin", "k k.rel"),
        ("plink2 --make-rel square0 bin4", "k"),
        ("plink2 --make-rel triangle bin4", "k.rel.id"),
    ],
)
def test_the_files_that_plink_writes(cohort, command, names):
    made_by(cohort, *command.split())
    for name in names.split():
        found = read_kinship(cohort.folder / name, cohort.analysed)
        np.testing.assert_allclose(found.matrix, cohort.expected, atol=1e-5)
        assert found.extra is None


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        lambda rows: rows,
        lambda rows: [rows[0][1:], *rows[1:]],
        lambda rows: [row[1:] for row in rows],
        lambda rows: [rows[0], *rows[:0:-1]],
        lambda rows: (
            [",".join(f'"{cell}"' for cell in ["", *rows[0][1:]])]
            + [",".join(map(str, row)) for row in rows[1:]]
        ),
    ],
)
def test_square_tables(cohort, layout, numbered):
    if numbered:
        cohort.samples = cohort.families = [
            str(1000 + sorted(cohort.samples).index(s)) for s in cohort.samples
        ]
        cohort.analysed = cohort.load(remove=cohort.samples[3:8]).genotypes
    found = read_kinship(cohort.write("k.txt", layout(table_rows(cohort))), cohort.analysed)
    np.testing.assert_allclose(found.matrix, cohort.expected, atol=1e-14)


def test_our_own_file_keeps_every_digit_and_its_extras(cohort):
    everyone, path = cohort.load().genotypes, cohort.folder / "kernel"
    order = np.argsort(cohort.samples)
    matrix = (cohort.matrix + cohort.matrix.T) / 2
    write_kinship(path, everyone, matrix[np.ix_(order, order)], Extra({"markers": 370}, {"order": order}))
    found = read_kinship(path, cohort.analysed)
    np.testing.assert_array_equal(found.matrix, matrix[np.ix_(cohort.rows, cohort.rows)])
    assert found.extra.record == {"markers": 370}
    assert found.extra.arrays["order"][found.rows].tolist() == cohort.rows
    with np.load(path) as archive:
        content = dict(archive)
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut off" in refusal(cohort, "kernel")
    header = json.loads(content["header"].tobytes()) | {"hdherit_kinship": 3}
    np.savez(path, **content | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    assert "format 3" in refusal(cohort, "kernel.npz")
    np.savez(path, matrix)
    assert "did not write" in refusal(cohort, "kernel.npz")


@pytest.mark.parametrize("command", ["--make-grm-bin", "--make-rel", "--make-rel square", "--make-rel bin"])
def test_faults_of_a_matrix_with_an_id_file(cohort, command):
    made_by(cohort, "plink2", *command.split())
    (path,) = cohort.folder.glob("k.*.id")
    ids = [[name, name] for name in cohort.samples]
    for rows, words in [
        (ids[1:], ["lacks 1 of the 70", ids[0][0]]),
        ([ids[1], *ids[1:]], ["twice", ids[1][0]]),
        ([*ids, ["new", "new"]], ["wrong size", "76 samples"]),
        (ids[:3] + ids[4:], ["wrong size", "74 samples"]),
    ]:
        cohort.write(path.name, rows)
        assert all(word in refusal(cohort, "k") for word in [path.name, *words])
    path.unlink()
    assert f"{path.name} does not exist" in refusal(cohort, "k")


def test_a_prefix_of_two_matrices_or_of_none(cohort):
    assert "does not exist" in refusal(cohort, "k")
    made_by(cohort, "plink2", "--make-rel")
    made_by(cohort, "plink2", "--make-grm-bin")
    assert "full name" in refusal(cohort, "k")


@pytest.mark.parametrize(
    ("value", "words"), [(0.5, "not symmetric"), ("NA", "missing or infinite"), ("inf", "not a finite")]
)
def test_a_bad_value_is_named(cohort, value, words):
    rows = table_rows(cohort)
    rows[41][61] = value
    message = refusal(cohort, cohort.write("k.txt", rows).name)
    assert words in message
    assert cohort.samples[60] in message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: [row[1:] for row in rows[1:]], "no sample IDs"),
        (lambda rows: rows[:-1], "not a square"),
        (lambda rows: [row[:-1] for row in rows], "not a square"),
        (lambda rows: [row[:-1] for row in rows[:-1]], "lacks 1 of"),
        (lambda rows: [*rows[:-1], rows[1]], "twice"),
    ],
)
def test_faults_of_a_table(cohort, change, words):
    assert words in refusal(cohort, cohort.write("k.txt", change(table_rows(cohort))).name)


@pytest.mark.parametrize(("value", "words"), [(0, "the same value, 0,"), (1, "the same value, 1,")])
def test_a_matrix_that_says_nothing(cohort, value, words):
    cohort.matrix[:] = value
    assert words in refusal(cohort, cohort.write("k.txt", table_rows(cohort)).name)


def test_distances_and_kings_matrix(cohort):
    cohort.matrix = 1 - np.eye(N_SAMPLES)
    assert "distances" in refusal(cohort, cohort.write("k.txt", table_rows(cohort)).name)
    made_by(cohort, "plink2", "--make-king", "square")
    assert "--make-king-table" in refusal(cohort, "k.king")


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_any_changed_byte_of_an_archive_is_an_error_or_harmless(cohort, write):
    """The layout is that of release 0.2.0."""
    everyone, path, rng = cohort.load().genotypes, cohort.folder / "k.npz", np.random.default_rng(0)
    header = {"hdherit_kinship": 1, "samples": everyone.sample_ids, "record": {"snps": [200, 170]}}
    matrix = np.eye(N_SAMPLES) + 0.1
    write(
        path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), kinship=matrix, extra_half=matrix
    )
    whole, expected = path.read_bytes(), read_kinship(path, everyone)
    np.testing.assert_array_equal(expected.matrix, matrix)
    for place in [*range(130), *range(-200, 0), *rng.integers(len(whole), size=50)]:
        content = bytearray(whole)
        content[place] ^= 1 << int(rng.integers(8))
        path.write_bytes(content)
        with suppress(InputError):
            found = read_kinship(path, everyone)
            np.testing.assert_array_equal(found.matrix, matrix)
            np.testing.assert_array_equal(found.extra.arrays["half"], matrix)


@pytest.mark.parametrize(
    ("command", "names"), [("plink1.9 --make-grm-gz", "k.grm.gz k"), ("plink2 --make-grm-list", "k.grm")]
)
def test_gctas_text_as_plink_writes_it(cohort, command, names):
    made_by(cohort, *command.split())
    for name in names.split():
        found = read_kinship(cohort.folder / name, cohort.analysed)
        np.testing.assert_allclose(found.matrix.toarray(), cohort.expected, atol=1e-5)


@pytest.fixture
def listed(cohort):
    """Three pairs, of which one has a sample that is not analysed."""
    cohort.pairs = [(10, 0, 0.5), (20, 4, 0.5), (31, 30, 0.25)]
    cohort.entries = [*((i, i, 1) for i in range(N_SAMPLES)), *cohort.pairs]
    matrix = np.zeros((N_SAMPLES, N_SAMPLES))
    for one, other, value in cohort.entries:
        matrix[one, other] = matrix[other, one] = value
    cohort.matrix, cohort.expected = matrix, matrix[np.ix_(cohort.rows, cohort.rows)]
    cohort.write("k.grm.id", [[name, name] for name in cohort.samples])
    cohort.named = [[cohort.samples[i], cohort.samples[j], value] for i, j, value in cohort.entries]
    return cohort


def assert_listed(cohort, name):
    found = read_kinship(cohort.folder / name, cohort.analysed)
    np.testing.assert_allclose(found.matrix.toarray(), cohort.expected)


def test_lists_of_pairs(listed):
    from scipy.io import mmwrite
    from scipy.sparse import coo_array

    listed.write("k.grm.sp", listed.entries)
    mmwrite(listed.folder / "k.mtx", coo_array(listed.matrix), symmetry="symmetric")
    listed.write("gemma.txt", listed.named)
    listed.write(
        "both.txt", [["a", "b", "value"], *listed.named, *([b, a, value] for a, b, value in listed.named)]
    )
    (one, other, third), columns = listed.named[N_SAMPLES:], ["ID1", "ID2", "HetHet", "Kinship"]
    strangers = [*listed.samples[40:42], 0.1, -0.02]
    listed.write(
        "rel.dat", [columns, *([a, b, 0.1, value / 2] for a, b, value in (one, other, third)), strangers]
    )
    listed.write("king.kin0", [["ID1", "ID2", "Kinship"], [*one[:2], 0.25]])
    listed.write("king.kin", [["FID", "ID1", "ID2", "Kinship"], ["f", *third[:2], 0.125]])
    for name in ("k.grm.sp", "k", "k.mtx", "gemma.txt", "both.txt", "rel.dat", "king.kin0"):
        assert_listed(listed, name)


@pytest.mark.parametrize(
    ("command", "name"), [("plink2 --make-king-table", "k.kin0"), ("plink1.9 --genome", "k.genome")]
)
def test_the_tables_of_pairs_that_plink_writes(cohort, command, name):
    cohort.calls[:, 1] = cohort.calls[:, 0]
    made_by(cohort, *command.split())
    matrix = read_kinship(cohort.folder / name, cohort.analysed).matrix.toarray()
    assert matrix[cohort.rows.index(0), cohort.rows.index(1)] == pytest.approx(1)
    assert np.count_nonzero(matrix > 0.9) == len(matrix) + 2


def test_faults_of_a_list_of_pairs(listed):
    named, entries = listed.named, listed.entries
    for name, rows, words in [
        ("k.txt", named[N_SAMPLES:], "its scale is unknown"),
        ("k.txt", named[1:], f"but not '{listed.samples[0]}'"),
        ("k.txt", [*named, [*named[-1][:2], 0.4]], "two different values"),
        ("k.txt", [*named, [*named[-1][:2], "NA"]], "line 79"),
        ("k.txt", [*named, named[-1][:2]], "line 79 has 2 fields"),
        ("k.kin0", [["ID1", "ID2", "Kinship"], ["x", "y", 0.25]], "names no analysed sample"),
        ("k.grm.sp", entries[:40], "does not fit"),
        ("k.grm.sp", [*entries, (75, 0, 0.5)], "does not fit"),
        ("k.grm.sp", [*entries, (7, 0)], "cut off"),
        ("k.grm.sp", [*entries, (9, 0, "nan")], "missing or infinite"),
        ("m.mtx", ["%%MatrixMarket matrix coordinate real symmetric"], "m.mtx.sampleIDs.txt"),
        ("k.mtx", ["%%MatrixMarket matrix coordinate real symmetric", "75 75 78", "1 1 1"], "cut off"),
    ]:
        assert words in refusal(listed, listed.write(name, rows).name)


def pedigree(n_generations):
    """The shares of the genome in common, where each couple has two children who marry strangers."""
    parents, couples = [None, None], [[0, 1]]
    for _ in range(n_generations):
        born = [couple for couple in couples for _ in range(2)]
        couples = [[len(parents) + 2 * k, len(parents) + 2 * k + 1] for k in range(len(born))]
        parents += [person for couple in born for person in (couple, None)]
    shares = np.eye(len(parents))
    for i, couple in enumerate(parents):
        if couple:
            shares[i, :i] = shares[:i, i] = shares[couple, :i].mean(axis=0)
    return shares


@pytest.mark.parametrize(
    ("noise", "least", "error"), [(0, 0, 1e-9), (0.02, -1, 0.1), (0, 0.18, 0.15), (0.2, 0.09, None)]
)
def test_an_extended_family_is_a_covariance_unless_it_is_mostly_noise(tiny, noise, least, error):
    genotypes, shares = tiny.load().genotypes, pedigree(4)
    ids, listed = genotypes.sample_ids, shares + np.random.default_rng(0).normal(0, noise, shares.shape)
    pairs = np.argwhere(np.tril(listed > least, -1))
    rows = [[ids[i][1], ids[j][1], listed[i, j] / 2] for i, j in pairs]
    stranger = [ids[0][1], ids[-1][1], 0.02]
    path = tiny.write("family.kin0", [["ID1", "ID2", "Kinship"], *rows, stranger])
    if error is None:
        tiny.refuses("no covariance", kinship=path)
        return
    matrix = read_kinship(path, genotypes).matrix.toarray()
    assert np.linalg.eigvalsh(matrix).min() > -1e-3
    assert np.abs(matrix[: len(shares), : len(shares)] - shares).max() < error
    np.testing.assert_allclose(matrix.diagonal(), 1)
    assert matrix[0, -1] == 0
