"""Time one reader without its imports: `readers.py svmcli|pandas|scikit-learn FILE`."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable


def reader(name: str) -> Callable[[str], object]:
    if name == "pandas":
        from pandas import read_csv

        return read_csv
    if name == "scikit-learn":
        from sklearn.datasets import load_svmlight_file

        return load_svmlight_file

    # svmcli imports these on first use, which would be inside the timing.
    import chardet  # noqa: F401
    import pyarrow.csv  # noqa: F401
    import scipy.sparse  # noqa: F401

    from svmcli.core.listener import Listener
    from svmcli.core.read_options import ReadOptions
    from svmcli.features.training_data import read_training

    def read(path: str) -> object:
        options = ReadOptions(target="label" if path.endswith(".csv") else None)
        return read_training(path, options, Listener()).load()

    return read


if __name__ == "__main__":
    read = reader(sys.argv[1])
    start = time.monotonic()
    read(sys.argv[2])
    print(json.dumps({"read_seconds": time.monotonic() - start}))
