"""The largest input that is read. docs/data.md states these."""

MAX_COLUMNS = 100_000
MAX_CELL = 1_000_000  # characters
MAX_LINE = 32_000_000  # characters
MAX_CLASSES = 1_000
MAX_INDEX = 2**31 - 1  # LIBSVM's own limit
MAX_MAGNITUDE = 1e100  # squares and their sums stay finite
# A Parquet, .xlsx or .mat file may unpack to the larger of these. Real tables shrink 3 to 30 times, and 0/1 ones 150.
FREELY_UNPACKED = 100_000_000  # bytes
MAX_EXPANSION = 200  # times its own size
MAX_DEGREE = 200  # of a model that is read; each degree is one more pass over the similarities
