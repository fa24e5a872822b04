"""The bundled sample data."""

from pathlib import Path

from hdherit.errors import InputError
from hdherit.results.atomic import replacing

# A wheel carries the sample inside the package; a checkout keeps it in data/.
_PLACES = (Path(__file__).parent / "sample", Path(__file__).parent.parent / "data" / "sample")
_DATA = ("genotypes.bed", "genotypes.bim", "genotypes.fam", "expression.bed.gz", "covariates.tsv")
# Under names that will not meet the folder's own README and licence.
_NOTES = {"SAMPLE.md": "README.md", "SAMPLE.COPYING": "SAMPLE.COPYING"}


def write_example(folder: Path) -> None:
    """Copy the sample to `folder`, never over a different file of the same name."""
    source = next(place for place in _PLACES if place.is_dir())
    names = {name: name for name in _DATA} | _NOTES
    contents = {folder / name: (source / original).read_bytes() for name, original in names.items()}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and is not the sample's. Choose an empty or new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with replacing(path) as temporary:
            temporary.write_bytes(content)
