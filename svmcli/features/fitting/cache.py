"""Blocks of rows put aside for another pass: in memory while they fit, and all in a temporary file once they do not."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Generic, Protocol, TypeVar

from svmcli.core.errors import SvmcliError

# Encoding and fitting copy the rows a few times, which from here on would take gigabytes.
MEMORY_BUDGET = 400 << 20


class RowBlock(Protocol):
    @property
    def nbytes(self) -> int: ...

    def __len__(self) -> int: ...


Block = TypeVar("Block", bound=RowBlock)


class BlockCache(Generic[Block]):
    def __init__(self, blocks: Iterable[Block], *, on_disk: bool | None = None) -> None:
        """Unless `on_disk` says where they go, their size does."""
        self.rows: list[int] = []  # of each block
        self.nbytes = 0
        self._held: list[Block] = []
        self._file: IO[bytes] | None = None
        self._offsets = [0]
        for block in filter(len, blocks):
            self._held.append(block)
            self.rows.append(len(block))
            self.nbytes += block.nbytes
            if self.nbytes > MEMORY_BUDGET if on_disk is None else on_disk:
                self._spill()

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def __iter__(self) -> Iterator[Block]:
        return map(self.__getitem__, range(len(self.rows)))

    def __getitem__(self, number: int) -> Block:
        if self._file is None:
            return self._held[number]
        start, stop = self._offsets[number : number + 2]
        # The file has no name, so it holds only what this process wrote.
        block: Block = pickle.loads(os.pread(self._file.fileno(), stop - start, start))
        return block

    def _spill(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the cache
                weakref.finalize(self, self._file.close)
            while self._held:
                pickle.dump(self._held.pop(0), self._file, pickle.HIGHEST_PROTOCOL)
                self._offsets.append(self._file.tell())
            self._file.flush()
        except OSError as error:
            raise SvmcliError(
                f"Cannot keep the rows in a temporary file: {error.strerror}.",
                hint="Set TMPDIR to a folder that has room.",
            ) from None
