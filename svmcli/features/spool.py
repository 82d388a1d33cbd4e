"""Arrays put aside for later: in memory up to a budget, and in a temporary file beyond it."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.io.table import Cells

MEMORY_BUDGET = 384 << 20


@dataclass(frozen=True)
class Spilled:
    """A flat array in the spool's file. Slicing it reads those entries."""

    spool: Spool
    offset: int
    dtype: np.dtype[Any]
    count: int

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.count)
        size = self.dtype.itemsize
        return np.frombuffer(self.spool.read(self.offset + start * size, (stop - start) * size), self.dtype)


class Spool:
    def __init__(self) -> None:
        self._held = 0
        self._file: IO[bytes] | None = None

    def put(self, array: Array) -> Array | Spilled:
        """Keep a flat array. Memory counts as free again once the caller drops the result."""
        if array.dtype.kind == "i" and len(array) > 1000:
            array = array.astype(np.min_scalar_type(-max(int(array.max()) + 2, 1 - int(array.min()))), copy=False)
        if self._held + array.nbytes <= MEMORY_BUDGET:
            self._held += array.nbytes
            array = array.view()
            weakref.finalize(array, self._release, array.nbytes).atexit = False
            return array
        import tempfile

        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the spool
                weakref.finalize(self, self._file.close)
            offset = self._file.tell()
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            raise SvmcliError(
                f"Cannot keep the rows in a temporary file: {error.strerror}.",
                hint="Set TMPDIR to a folder that has room.",
            ) from None
        return Spilled(self, offset, array.dtype, len(array))

    def put_cells(self, cells: Cells) -> Callable[[], Cells]:
        numbers = None if cells.numbers is None else self.put(cells.numbers)
        codes = None if cells.codes is None else self.put(cells.codes)
        texts = self.put(np.frombuffer(json.dumps(cells.texts).encode(), np.uint8)) if cells.texts else None
        return lambda: Cells(
            None if numbers is None else numbers[:],
            None if codes is None else codes[:],
            () if texts is None else json.loads(texts[:].tobytes()),
        )

    def read(self, offset: int, size: int) -> bytearray:
        assert self._file
        data = bytearray()
        while len(data) < size:  # one call reads at most 2 GB
            data += os.pread(self._file.fileno(), size - len(data), offset + len(data))
        return data

    def _release(self, size: int) -> None:
        self._held -= size
