"""Checks against the files in schemas/, with one-line messages."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from hdherit import InputError


@cache
def schema(name: str) -> Any:
    return yaml.safe_load((Path(__file__).parent / "schemas" / f"{name}.schema.yaml").read_text())


def check(values: dict[str, Any], name: str, place: str) -> None:
    error = best_match(Draft202012Validator(schema(name)).iter_errors(values))
    if error is None:
        return
    if error.path:
        place += f", {'.'.join(map(str, error.path))}"
    unknown_key = error.validator == "additionalProperties"
    choices = f" Choose from: {', '.join(error.schema['properties'])}." if unknown_key else ""
    raise InputError(f"{place}: {error.message}.{choices}")
