"""svmcli split"""

import codecs
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from helpers import warnings

OUTPUTS = ("--train", "a", "--test", "b")


def table(rows=200, **columns):
    random = np.random.default_rng(0)
    features = {name: random.normal(size=rows).round(4) for name in ("u", "v", "w")}
    return pd.DataFrame(features | columns | {"label": random.permutation(np.arange(rows) % 5 == 0).astype(int)})


@pytest.fixture
def split(svmcli, tmp_path):
    def run(frame, *flags):
        done = svmcli("split", "-", *OUTPUTS, *flags, stdin=frame.to_csv(index=False))
        train, test = (pd.read_csv(tmp_path / name) for name in "ab")
        assert len(train) + len(test) == len(frame)
        return train, test, done

    return run


def test_it_is_stratified_seeded_and_says_what_it_did(split):
    train, test, done = split(table())

    assert (len(train), len(test), test.label.sum()) == (150, 50, 10)
    assert "stratified by 'label'" in done.stderr and "150 rows to a and 50 to b" in done.stderr and not warnings(done)
    assert split(table())[1].equals(test) and not split(table(), "--seed", 1)[1].equals(test)
    assert len(split(table(), "--test-size", 0.1)[1]) == 20


@pytest.mark.parametrize(
    ("mark", "codec", "end", "top"),
    [
        (b"", "utf-8", "\n", "x;n;note;label\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n", ""),
        (b"", "cp1252", "\r", "Export of Monday\r\rx;n;note;label\r"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n", "sep=;\r\nx;n;note;label\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n", ""),
    ],
)
def test_rows_keep_their_bytes(svmcli, tmp_path, mark, codec, end, top):
    notes = [f'"café {end * (i == 0)}""n°{i}"" …"' for i in range(3)]
    rows = [f"{i * 37 % 101},50;{i % 4};{notes[i % 3]};{'ab'[i % 2] * bool(i % 7)}{end}" for i in range(1, 41)]
    (tmp_path / "in.gz").write_bytes(gzip.compress(mark + (top + "".join(rows)).encode(codec)))

    svmcli("split", "in.gz", "--train", "a", "--test", "b.gz")

    written = [(tmp_path / "a").read_bytes(), gzip.decompress((tmp_path / "b.gz").read_bytes())]
    is_test = [f"{end}{row}" in end + written[1][len(mark) :].decode(codec) for row in rows]
    assert 9 <= sum(is_test) <= 11
    for side, content in enumerate(written):
        chosen = [row for row, tested in zip(rows, is_test, strict=True) if tested == side]
        assert content == mark + (top + "".join(chosen)).encode(codec)


def test_libsvm_rows_keep_their_comments_and_need_no_last_line_end(svmcli, tmp_path):
    rows = [f"{'+1' if i % 2 else '-1'} 1:{i * 7 % 41}.0 3:1e-{i} # row {i}" for i in range(39)] + ["2:1"]

    done = svmcli("split", "-", "--train", "-", "--test", "b", stdin="\n".join(rows))

    test = (tmp_path / "b").read_text().splitlines()
    assert sorted(done.stdout.splitlines() + test) == sorted(rows) and len(test) == 10


@pytest.mark.parametrize("distinct", [6, 12, 100])
def test_copies_stay_together(split, distinct):
    train, test, _ = split(pd.concat([table(distinct)] * 3).sample(frac=1, random_state=0))

    assert train.merge(test).empty and len(test) == pytest.approx(0.75 * distinct, abs=3)


def test_rows_that_are_bound_to_repeat_are_shared_out(split):
    train, test, _ = split(table(400).gt(0).astype(int))

    assert len(test) == 100 and len(train.drop_duplicates()) == 16


@pytest.mark.parametrize("flags", [(), ("--group", "patient")])
def test_a_group_stays_on_one_side_with_its_unlabelled_rows(split, flags):
    frame = table(patient=[f"p{i % 40}" for i in range(200)])
    frame["label"] = frame.label.where(frame.index % 9 > 0)

    train, test, done = split(frame, *flags)

    assert not set(train.patient) & set(test.patient) and 40 <= len(test) <= 60 and "new patients" in done.stderr


def test_the_test_file_is_the_latest_rows(split):
    frame = table(day=pd.date_range("2024-01-01", periods=200))

    for rows, flags in ((frame, ()), (frame.sample(frac=1, random_state=0), ("--time", "day"))):
        train, test, done = split(rows, *flags)
        assert train.day.max() < test.day.min() and len(test) == 50 and "later days" in done.stderr
        assert not warnings(done)
    train, test, _ = split(frame, "--shuffle")
    assert train.day.max() > test.day.min()


def test_late_rows_that_follow_their_group_into_training_are_counted(split):
    frame = table(t=range(200), shop=[f"s{i % 20}" for i in range(200)])

    train, test, done = split(frame, "--time", "t", "--group", "shop")

    assert not set(train.shop) & set(test.shop)
    assert f"a has {(train.t > test.t.min()).sum()} rows later" in warnings(done)[0]


def test_a_class_that_only_the_test_file_has_is_named(split):
    done = split(table(t=range(200)).assign(label=["old", "usual"] * 95 + ["new"] * 10), "--time", "t")[2]

    assert "Only b has rows of 'new'" in warnings(done)[0]


@pytest.mark.parametrize(
    "frame",
    [
        table().assign(label=[f"name {i}" for i in range(200)]),
        table().assign(label=""),
        table().assign(label="same"),
        table()[["u"]],
        table().drop(columns="label"),
        pd.read_csv(io.StringIO("name\n" + "".join(f"n{i}\n" for i in range(200)))),
    ],
)
def test_a_file_with_no_classes_is_split_too(split, frame):
    assert len(split(frame)[1]) == 50


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (("--test", "b", "--test-size", 0.001), 1, "test file would be empty"),
        (("--test", "b", "--test-size", 0.999), 1, "training file would be empty"),
        (("--test", "b", "--test-size", 25), 2, "--test-size"),
        (("--test", "./a"), 2, "same place"),
        (("--test", "in.csv"), 1, "also an input"),
        (("--test", "absent/b"), 1, "does not exist"),
        (("--test", "/dev/full"), 1, "Cannot write /dev/full"),
        (("--test", "b", "--group", "shop"), 1, "no column 'shop'"),
    ],
)
def test_a_refusal_writes_nothing(svmcli, tmp_path, flags, code, words):
    table(40).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "a").write_text("old")

    assert words in svmcli("split", "in.csv", "--train", "a", *flags, code=code).stderr
    assert (tmp_path / "a").read_text() == "old" and sorted(p.name for p in tmp_path.iterdir()) == ["a", "in.csv"]
