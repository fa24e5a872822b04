"""Arrow imports pandas, at 0.3 s and 30 MB, only to ask whether a list is a Series."""

import sys

import pyarrow as pa


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_out() -> None:
    """Arrow tries once, so let that try fail. Only commands may: a caller from Python can have a Series."""
    sys.meta_path.insert(0, finder := _NoPandas())
    pa.array([""])
    sys.meta_path.remove(finder)
