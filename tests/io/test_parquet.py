import pickle
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from formats import FIXED, customers, refusal_under_a_cap, save
from helpers import warnings

import svmcli as api
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.io.read import open_source
from svmcli.io.table import Table


def test_each_type_is_read_as_its_value(svmcli, tmp_path):
    columns = {
        "single": (pa.array([0.1, None], pa.float32()), "0.1"),
        "long": (pa.array([2**62 + 1, None]), "4611686018427387905"),
        "money": (pa.array([Decimal("1.50"), None]), "1.50"),
        "day": (pa.array([date(2024, 2, 1), None]), "2024-02-01"),
        "zoned": (pa.array([datetime(2024, 2, 1, 9), None], pa.timestamp("ns", "+01:00")), "2024-02-01 10:00:00+01:00"),
        "wait": (pa.array([timedelta(minutes=2), None]), "0 days 00:02:00"),
        "bytes": (pa.array([b"abc", None]), "abc"),
        "code": (pa.array(["007", None]).dictionary_encode(), "007"),
        "nothing": (pa.nulls(2), ""),
    }
    nested = {"tags": [[1], [2, 3]], "__index_level_0__": [5, 9]}
    pq.write_table(pa.table(nested | {name: array for name, (array, _) in columns.items()}), tmp_path / "t")

    done = svmcli("convert", "t", "-o", "t.csv")

    first = ",".join(text for _, text in columns.values())
    assert (tmp_path / "t.csv").read_text().splitlines() == [",".join(columns), first, "," * 8]
    assert "left out 'tags'" in warnings(done)[0]


def test_a_bad_cell_is_named_by_its_row(svmcli, tmp_path):
    frame = customers()
    frame.loc[41, "size"] = np.inf

    error = svmcli("train", save(frame, tmp_path / "t.parquet"), code=1).stderr

    assert "t.parquet, row 42" in error and "'size'" in error


def test_row_groups_are_parts_that_add_up_to_the_file(tmp_path):
    path = save(customers(), tmp_path / "t.parquet")
    with open_source(path, ReadOptions(), Listener()) as source:
        parts, expected = source.parts(2), Table.join(list(source.tables(())))

    joined = Table.join([pickle.loads(pickle.dumps(part)).table(()) for part in parts])

    assert len(parts) == 3 and joined.lines.tolist() == list(range(1, 81))
    assert [cells.as_list() for cells in joined.columns] == [cells.as_list() for cells in expected.columns]


@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_predictions_have_types_and_no_escapes(svmcli, tmp_path, source):
    frame = customers().assign(id=range(80), zip="007", note="=1+1", digits="12")
    svmcli("train", save(customers(), tmp_path / "train.csv"), *FIXED, "--probabilities")
    keep = ["id", "zip", "note", "net weight", "active", "seen", "digits"]
    predict = ("predict", "train.model", save(frame, tmp_path / f"t.{source}"), "--probabilities")

    svmcli(*predict, "--keep", ",".join(keep), "-o", "out.parquet")

    written, expected = pq.read_table(tmp_path / "out.parquet"), pd.DataFrame(svmcli(*predict).rows).astype(float)
    kept = frame[keep] if source == "parquet" else frame[keep].assign(digits=12)
    assert written.select(keep).to_pylist() == pa.table(kept).to_pylist()
    assert written.schema.types[len(keep) :] == [pa.int64(), *[pa.float64()] * 3]
    assert written.to_pandas()[expected.columns].astype(float).equals(expected)


@pytest.mark.parametrize(
    ("labels", "task", "kind"),
    [(("1", "x"), "classify", "string"), (("False", "True"), "classify", "bool"), (("0", "9"), "regress", "double")],
)
def test_the_answers_type_comes_from_the_model_and_not_the_rows(svmcli, write, tmp_path, labels, task, kind):
    rows = " / ".join(f"{x},{labels[x > 5]}" for x in (0, 1, 2, 8, 9, 10))
    svmcli("train", write("t.csv", f"x,label / {rows}"), "--task", task, *FIXED)

    svmcli("predict", "t.model", "-", "-o", "out.parquet", stdin="x\n1\n")

    assert str(pq.read_schema(tmp_path / "out.parquet").field("prediction").type) == kind


def test_a_column_has_the_type_that_fits_its_last_row_too(svmcli, tmp_path):
    rows = "a;b;c;d\n" + "1;2;1.234,5;NA\n" * 300_000 + "0,5;x;-2;3\n"

    svmcli("convert", "-", "-o", "t.parquet", stdin=rows)

    written = pq.read_table(tmp_path / "t.parquet")
    assert len(written) == 300_001
    assert written.take([0, 300_000]).to_pydict() == {"a": [1, 0.5], "b": ["2", "x"], "c": [1234.5, -2], "d": [None, 3]}


def test_scale_convert_and_split_write_parquet(svmcli, samples, tmp_path):
    for command, data in (("scale", "penguins.csv"), ("convert", "rings.libsvm")):
        for name in ("out.csv", "out.parquet"):
            svmcli(command, samples / data, "-o", name)
        expected = pd.read_csv(tmp_path / "out.csv", float_precision="round_trip")
        written = pd.read_parquet(tmp_path / "out.parquet")
        pd.testing.assert_frame_equal(written.mask(written == "NA"), expected, check_exact=True)  # pandas drops NA
    svmcli("split", samples / "penguins.csv", "--train", "a.parquet", "--test", "b.csv")
    joined = pd.concat([pd.read_parquet(tmp_path / "a.parquet").replace({"NA": None}), pd.read_csv(tmp_path / "b.csv")])
    assert sorted(joined.to_csv(index=False).split()) == sorted(
        pd.read_csv(samples / "penguins.csv").to_csv(index=False).split()
    )
    assert "Choose another name" in svmcli("scale", samples / "rings.libsvm", "-o", "no.parquet", code=2).stderr


def test_a_file_that_expands_hugely_is_refused(tmp_path):
    same = pa.table({name: np.zeros(4_000_000, np.int8) for name in "abcdefgh"})
    with pq.ParquetWriter(tmp_path / "rows", same.schema, compression="zstd", max_rows_per_page=10**8) as writer:
        for _ in range(4):
            writer.write_table(same)
    long = pa.table({"text": ["a" * 900_000] * 130})
    pq.write_table(long, tmp_path / "text", compression="zstd", use_dictionary=False, write_statistics=False)

    for name in ("rows", "text"):
        assert "unpacks past the limit" in refusal_under_a_cap("train", name, cwd=tmp_path)


def test_long_text_that_is_stored_once_is_read_once(tmp_path):
    text = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["a" * 2_000_000])
    pq.write_table(
        pa.table({"text": text, "y": np.arange(50_000) % 2}),
        tmp_path / "t",
        store_schema=False,
        dictionary_pagesize_limit=10**7,
    )

    assert "row 1: a cell of column 'text' is longer" in refusal_under_a_cap("train", "t", cwd=tmp_path)


def test_the_last_day_of_9999_is_kept(svmcli, tmp_path):
    never = [datetime(9999, 12, 31, 23, 30)]
    pq.write_table(pa.table({"until": never}), tmp_path / "spark", use_deprecated_int96_timestamps=True)
    pq.write_table(pa.table({"until": pa.array(never, pa.timestamp("us", "+09:00"))}), tmp_path / "zoned")

    for name, zone in (("spark", ""), ("zoned", "+00:00")):
        svmcli("convert", name, "-o", "t.csv")
        assert (tmp_path / "t.csv").read_text() == f"until\n9999-12-31 23:30:00{zone}\n"


def test_a_file_of_pandas_gives_the_model_of_its_dataframe(svmcli, tmp_path):
    frame = customers().set_index(pd.Index(np.arange(80) ** 2 % 37, name="shop"))
    frame.insert(0, "zone", pd.Categorical(np.arange(80) % 4 * 10))
    frame.insert(0, "month", frame.pop("joined").dt.to_period("M"))
    frame.to_parquet(tmp_path / "t.parquet")

    svmcli("train", "t.parquet", *FIXED)

    api.train(frame, C=1, sigma=2).save(tmp_path / "frame.model")
    assert (tmp_path / "t.model").read_bytes() == (tmp_path / "frame.model").read_bytes()
    assert svmcli("predict", "t.model", "t.parquet", "--keep", "shop").column("shop")[:3] == ["0", "1", "4"]
    svmcli("train", "t.parquet", *FIXED, "--numeric", "shop")
    assert "shop" in [column["name"] for column in svmcli("inspect", "t.model", "--json").json["columns"]]


def test_a_partitioned_folder_is_one_table(svmcli, tmp_path):
    frame = pd.DataFrame({"year": [2023, 2023, 2024], "city": ["a b", "c", "c"], "x": [0.5, 1.5, 2.5]})
    frame.to_parquet(tmp_path / "t", partition_cols=["year", "city"])
    (tmp_path / "t/_SUCCESS").touch()

    svmcli("convert", "t", "-o", "t.csv")

    assert (tmp_path / "t.csv").read_text() == frame.to_csv(index=False)
    (tmp_path / "t/notes.txt").write_text("x\n")
    assert "t/notes.txt is not a Parquet file" in svmcli("train", "t", code=1).stderr


def test_an_arrow_table_is_read_by_name(tmp_path):
    frame = customers()
    table = pa.concat_tables([pa.table(frame[:30]), pa.table(frame[30:])])
    table = table.set_column(3, "plan", table["plan"].cast(pa.string_view()))

    model = api.train(table.drop_columns("label"), table["label"], C=1, sigma=2)

    expected = api.train(frame, C=1, sigma=2).decision_function(frame)
    assert np.array_equal(model.decision_function(table.select(table.column_names[::-1])), expected)
