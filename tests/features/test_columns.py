"""The contract that every column encoder keeps."""

import msgspec
import numpy as np
import onnxruntime
import pytest
from scipy import sparse

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns import COLUMNS, AnyColumn, RawColumn
from svmcli.features.encoder import Encoder
from svmcli.io.onnx import DOUBLE, Graph
from svmcli.io.table import Cells

CELLS = {
    "Number": ["1.5", "-2", "", "7", "NA", "3e2", "0", "-999", "9999"],
    "Boolean": ["yes", " No ", "", "TRUE", "no", "yEs"],
    "Category": ["18–24", "02134", "2134", "1.50", "red ", "red", "", "None", "NA"],
    "Date": ["13/01/2024 18:00", "02/03/2024 06:30", "", "01/12/2025 00:00"],
    "Mixed": ["9h 20m", "45m", "", "1h 5m", "soon", "-2.5h"],
    "Tags": ["gym;pool", "", "Pool; lift", "gym"],
    "FreeText": ["a good phone", "bad, bad phone", "", "good price"],
    "Characters": ["ACGT", "", "0110", "é漢"],
}
PARSER = CellParser("data", "line", ".", ReadOptions(), Findings(Listener()), lines=np.arange(100))


@pytest.fixture(params=COLUMNS, ids=lambda kind: kind.__name__)
def fitted(request):
    cells = CELLS[request.param.__name__]
    return request.param.fit(RawColumn("c", 0, Cells.of(cells), PARSER, is_alone=True)), cells


def features(column, cells):
    encoder = Encoder((column,))
    return sparse.csr_array(encoder.assemble(encoder.transform([Cells.of(cells)], PARSER)))


@pytest.mark.parametrize("size", [1, 3])
def test_blocks_equal_the_whole(fitted, size):
    column, cells = fitted
    whole = features(column, cells)

    blocks = sparse.vstack([features(column, cells[start : start + size]) for start in range(0, len(cells), size)])

    assert whole.shape == (len(cells), column.width) and whole.nnz and np.isfinite(whole.data).all()
    assert (whole != blocks).nnz == 0


def test_saved_and_loaded_it_is_equal(fitted):
    column, cells = fitted

    loaded = msgspec.json.decode(msgspec.json.encode(column), type=AnyColumn)

    assert loaded == column and (features(loaded, cells) != features(column, cells)).nnz == 0


def test_onnx_agrees_or_names_the_column_that_it_cannot_read(fitted):
    (column, cells), graph = fitted, Graph()
    if column.kind in ("date", "mixed", "tags", "text", "sequence"):
        with pytest.raises(SvmcliError, match=f"{column.kind} column 'c'"):
            column.to_onnx(graph, PARSER)
        return
    graph.output("features", column.to_onnx(graph, PARSER), DOUBLE, column.width)
    fed = np.array(cells, object) if column.reads_text else Cells.of(cells).as_numbers(".").values

    [found] = onnxruntime.InferenceSession(graph.to_bytes({})).run(None, {"c": fed})

    assert found.tolist() == features(column, cells).toarray().tolist()


@pytest.mark.parametrize(("key", "value"), [("fill", "1"), ("low", 1e9), ("position", 3), ("kind", "os.system")])
def test_a_damaged_encoder_is_refused(key, value):
    column = {"kind": "number", "name": "c", "position": 0, "fill": 1.0, "low": 0.0, "high": 2.0, "unit": ""}
    assert msgspec.convert({"columns": [column]}, Encoder).width == 1

    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"columns": [column | {key: value}]}, Encoder)
