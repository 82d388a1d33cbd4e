"""Small files on which users of SVM and CSV tools have been hurt, through the command line."""

import bz2
import gzip
import io
import lzma
import re
import zipfile

import pytest
from harness import run

STEPS = "x,y / 0,lo / 1,lo / 9,hi / 10,hi"


@pytest.fixture
def train(svmcli, write):
    """Train `m.model` on a small file, with nothing left to tune."""

    def train_on(content, *options, code=0):
        write("train.txt", content)
        return svmcli(
            "train", "train.txt", "-o", "m.model", "-C", "10", "--kernel", "linear", "--json", *options, code=code
        )

    return train_on


@pytest.fixture
def predict(svmcli):
    return lambda rows, *options, code=0: svmcli(
        "predict", "m.model", "-", *options, stdin=rows.replace(" / ", "\n"), code=code
    )


@pytest.fixture
def advise(svmcli, write):
    return lambda content, *options, code=0: svmcli(
        "advise", write("data.csv", content).name, "--json", *options, code=code
    )


def warnings(run):
    return [line for line in run.stderr.splitlines() if line.startswith("warning:")]


def test_new_data_gets_the_training_scaling_and_a_row_for_each_row(train, predict):
    train(STEPS)

    assert predict("x / 9 / 10").column() == ["hi", "hi"]
    run = predict("id,x / a,1 / b, / c,9", "--keep", "id")
    assert run.column("id") == ["a", "b", "c"]
    assert run.column()[::2] == ["lo", "hi"]


def test_a_column_far_outside_its_training_range_is_warned_of_once(train, predict):
    train("grams,y / 3000,a / 3500,a / 5000,b / 5500,b")

    for rows in ("grams / 3.2 / 5.1", "grams / 3200000 / 5100000"):
        [warning] = warnings(predict(rows))
        assert "'grams'" in warning and "2 of the rows" in warning
    assert not warnings(predict("grams / 2500 / 7000"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("v,label / 1,a / 2,a / 8,b / 9,b / -4000000000,a", ["'v'", "line 6", "-4000000000"]),
        ("1 1:1 / 1 1:2 / 2 1:8 / 2 1:9 / 1 1:-4e9", ["index 1", "line 5"]),
        ("x,label / 1,Spam / 2,spam / 3,Spam / 4,spam", ["'Spam'", "'spam'", "--ignore-case"]),
        ("x,label / 1,a / 2,a / 3,NA / 4,NA", ["'NA'", "--missing"]),
        ("x,label / 1,a / 2, / 3,b / 4, / 5,a / 6,b", ["2 rows with no label", "line 3"]),
        ("x,copy,label / 1,0,a / 5,0,a / 3,1,b / 4,1,b", ["'copy'", "leaks"]),
        ("x,z / u,a / v,a / u,b / v,b", ["'z'", "'a', 'b'", "--target"]),
        ("day,label / 01/02/2024,a / 03/02/2024,a / 04/05/2024,b", ["'01/02/2024'", "--date-order"]),
        ("a,label / 1,5,p / 2,7,q / 3,1,p", ["one cell short"]),
        ("x;label / 1,234;a / 2,345;a / 5,678;b", ["5,678", "--decimal"]),
        ("a;b;c;label / 3.750;1,5;2.25;p / 3.450;2,5;7.25;q", ["'3.750'", "two ways", "--decimal"]),
        ("Variété,label / 1,a / 2,b".replace(" / ", "\n").encode("cp1252"), ["Variété", "--encoding"]),
    ],
)
def test_what_may_be_wrong_gets_a_warning_that_quiet_does_not_hide(advise, content, expected):
    run = advise(content, "-q")

    assert any(all(part in warning for part in expected) for warning in warnings(run)), run.stderr


def workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("1 1:nan / -1 1:1 / 1 1:2 / -1 1:0", [], ["line 1", "nan"]),
        ("1 1:1 / -1 1:inf", [], ["line 2", "inf"]),
        ("1 1:1 / nan 1:2 / -1 1:3", [], ["line 2", "nan"]),
        ("1 1:1 / # note / -1 2:1 2:3", [], ["line 3", "index 2 is repeated"]),
        ("1 1:1 / -1 1:2 3", [], ["line 2", "'3'"]),
        ("1,2 1:1 / 3 1:2", [], ["line 1", "one label"]),
        ("x,y / 1,a / inf,b / 3,a", [], ["line 3", "'x'", "inf"]),
        ("x,y / 1,a / 1e400,b / 3,a", [], ["line 3", "'1e400'", "limit of 1e+100"]),
        (b'x,z,y\n1,2,no\n3,4,yes\n1.5,2.5,"ye', [], ["line 4", "not closed"]),
        ('x,z,y / 1,u,no / 3,v,yes / 5,v,no / 1,"some / more', [], ["line 5", "not closed"]),
        ("1 cost:2 1:1 / -1 cost:1 1:2", [], ["line 1", "'cost:2'", "--weight"]),
        ("1 0:1 1:4 2:6 / -1 0:2 1:6 2:9", [], ["precomputed"]),
        ("x,y / 1,a / 2,a / 12..5,b / 9,b", [], ["line 4", "'x'", "'12..5'"]),
        ("a,b,y / 1,2,p / 3,q / 5,6,p", [], ["line 3", "2 cells", "3 columns"]),
        ("a,y / 1,p / 3,4,q / 5,p", [], ["line 3", "3 cells"]),
        ("a,y / 1,5,p / 8,7,q / 3,1,p", [], ["line 2", "3 cells"]),
        ("a,a,y / 1,2,p / 3,4,q", [], ["'a'", "repeated"]),
        ("x,y / 1,0.2 / 2,0.7 / 3,1.5 / 4,1.9", ["--task", "classify"], ["regression", "--task regress"]),
        ("x,y / 1,a / 2,a", [], ["one class"]),
        ("x,y", [], ["header and no rows"]),
        (b"", [], ["empty"]),
        (workbook(), [], [".xlsx"]),
        (gzip.compress(b"x,y\n1,a\n2,b\n", mtime=0)[:-9], [], ["cut short"]),
        (b"x,y\n1,a\n\xff,b\n", ["--encoding", "utf-8"], ["line 3", "--encoding"]),
        ("x,Churn / 1,a / 2,b", ["--target", "Chrun"], ["'Chrun'", "Did you mean 'Churn'"]),
    ],
)
def test_bad_training_data_is_refused_with_its_cause(train, tmp_path, content, options, expected):
    run = train(content, *options, code=1)

    assert all(part in run.stderr for part in ["train.txt", *expected]), run.stderr
    assert not (tmp_path / "m.model").exists()


@pytest.mark.parametrize(("name", "cause"), [(".", "folder"), ("absent.csv", "no such file")])
def test_a_path_that_is_no_file_is_refused(svmcli, name, cause):
    assert cause in svmcli("advise", name, code=1).stderr


@pytest.mark.parametrize("route", ["linear", "exact", "landmarks"])
def test_index_zero_works_on_every_route(svmcli, write, predict, route):
    svmcli("train", write("zero.txt", "1 0:5 1:1 / -1 0:-5 1:1"), "--route", route, "-o", "m.model")

    assert predict("0:-5 1:1 / 0:5 1:1").column() == ["-1", "1"]


def test_rows_need_no_label_and_unseen_indices_are_ignored_with_one_warning(train, predict):
    train("1 1:1 / -1 1:-1")

    run = predict("1:0.5 2:40 / -1 1:-0.5 2:40", "--scores")

    assert run.stdout == predict("1:0.5 / 1:-0.5", "--scores").stdout
    assert run.column() == ["1", "-1"]
    [warning] = warnings(run)
    assert "2 values" in warning and "index 2" in warning


def test_untidy_libsvm_format_is_read_as_meant(svmcli, write):
    untidy = "\ufeff# made by: us\r\n+1 qid:3 2:5 1:4 # doc a:b\r\n\r\n1\t+1: 2 \r\n-1\r\n"

    assert svmcli("convert", write("untidy", untidy.encode())).stdout == "label,index1,index2\n+1,4,5\n1,2,0\n-1,0,0\n"
    assert svmcli("train", "untidy", "-C", "1", "--sigma", "1", "--json").json["classes"] == ["-1", "+1"]


def test_memory_follows_the_indices_that_occur(train, predict, tmp_path):
    assert train("1 1:1 / -1 2000000000:1").json["features"] == 2

    assert predict("2000000000:1 / 1:1").column() == ["-1", "1"]
    assert (tmp_path / "m.model").stat().st_size < 10_000


def test_columns_match_by_name(train, predict):
    train("a,b,y / 0,9,lo / 1,8,lo / 9,1,hi / 8,0,hi")

    assert predict("b,extra,a / 9,5,0 / 0,5,9").column() == ["lo", "hi"]
    assert predict("B ; A / 9;0 / 0;9").column() == ["lo", "hi"]
    assert "lacks the column 'b'" in predict("a,c / 1,2", code=1).stderr
    assert "'a' is repeated" in predict("a,b,a / 1,2,3", code=1).stderr


def test_a_model_trained_without_a_header_reads_by_position(train, predict):
    train("lo,0,9 / lo,1,8 / hi,9,1 / hi,8,0", "--target", "1")

    assert predict("9,0 / 0,9").column() == predict("?,9,0 / ?,0,9").column() == ["hi", "lo"]
    assert "4 columns" in predict("1,2,3,4", code=1).stderr


def test_categories_match_in_any_case_and_unseen_ones_get_one_counted_warning(train, predict):
    train("plan,y / Basic,lo / Basic,lo / pro,hi / pro,hi")

    run = predict("plan / BASIC / Pro / trial / trial")

    assert run.column()[:2] == ["lo", "hi"] and len(run.rows) == 4
    [warning] = warnings(run)
    assert "'trial'" in warning and "2 rows" in warning


def test_the_target_is_found_behind_a_byte_order_mark(train):
    assert train("\ufeffy,x\r\na,1\r\nb,2\r\n".encode(), "--target", "y").json["classes"] == ["a", "b"]


def test_decimal_commas_are_numbers_and_the_model_settles_an_ambiguous_file(train, predict):
    assert train("t;y / 1,5;a / 8,25;b").json["features"] == 1

    assert predict("t / 1,250 / 8,125").column() == ["a", "b"]
    assert predict("t / 1.5 / 8.125").column() == ["a", "b"]


def test_the_models_date_order_settles_an_ambiguous_file(train, predict):
    train("day,y / 13/01/2024,a / 20/01/2024,a / 13/11/2024,b / 20/11/2024,b")
    january, november = predict("day / 2024-01-11 / 2024-11-01", "--scores").column("score")
    assert predict("day / 11/01/2024", "--scores").column("score") == [january] != [november]

    train("day,y / 2024-01-13,a / 2024-01-20,a / 2024-11-13,b / 2024-11-20,b")
    assert "--date-order" in predict("day / 11/01/2024", code=1).stderr
    assert predict("day / 11/01/2024", "--date-order", "mdy", "--scores").column("score") == [november]


def test_spellings_of_yes_are_one_class(train):
    run = train("x,y / 1,yes / 2,Yes / 3, yes  / 4,yes / 8,no / 9,no")

    assert run.json["classes"] == ["no", "yes"]
    assert "'Yes'" in run.stderr and "one class" in run.stderr


def test_options_merge_and_drop_labels(train):
    content = "x,y / 1,Spam / 2,spam / 3,spam / 4,NA / 5, / 8,ham"
    assert train(content).json["classes"] == ["ham", "NA", "Spam", "spam"]

    summary = train(content, "--ignore-case", "--missing", "NA").json
    assert (summary["classes"], summary["examples"]) == (["ham", "spam"], 4)


def test_labels_spelled_otherwise_never_score_a_silent_zero(svmcli, train):
    train(STEPS)

    assert svmcli("evaluate", "m.model", "-", "--json", stdin="x,y\n0,lo.\n9,hi.\n").json["accuracy"] == 1
    refusal = svmcli("evaluate", "m.model", "-", stdin="x,y\n0,low\n9,high\n", code=1).stderr
    assert "'low'" in refusal and "'lo'" in refusal
    run = svmcli("evaluate", "m.model", "-", "--json", stdin="x,y\n0,lo\n9,high\n")
    assert run.json["accuracy"] == 0.5 and "'high'" in warnings(run)[0]


def test_an_unknown_class_lists_the_classes(train):
    assert "'hi', 'lo'" in train(STEPS, "--class-weight", "nope=2", code=1).stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_a_pipe_gives_the_same_model_as_the_file(train, tmp_path, pack):
    train(STEPS)
    piped = pack((tmp_path / "train.txt").read_bytes())

    run("train", "-", "-o", "piped.model", "-C", "10", "--kernel", "linear", stdin=piped, cwd=tmp_path)

    assert (tmp_path / "piped.model").read_bytes() == (tmp_path / "m.model").read_bytes()


def test_a_failed_prediction_leaves_earlier_files_alone(svmcli, train, predict, write, tmp_path):
    train(STEPS)
    old = write("old.csv", "x / 1")

    assert "line 4" in predict("x / 1 / 2 / ask", "-o", "old.csv", code=1).stderr
    assert "also an input" in svmcli("predict", "m.model", "old.csv", "-o", "./old.csv", code=1).stderr
    assert "No space left" in predict("x / 1", "-o", "/dev/full", code=1).stderr
    assert old.read_text() == "x\n1\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.model", "old.csv", "train.txt"]


def test_output_keeps_links_and_permissions_and_compresses_by_suffix(train, predict, write, tmp_path):
    train(STEPS)
    real = write("real", "old")
    real.chmod(0o640)
    (tmp_path / "link.csv.gz").symlink_to(real)

    predict("x / 9", "-o", "link.csv.gz")

    assert gzip.decompress(real.read_bytes()) == b"prediction\nhi\n"
    assert real.stat().st_mode & 0o777 == 0o640


def test_formulas_are_escaped_and_other_cells_are_not(train, predict):
    train(STEPS)
    formulas, others = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=1"], ["-1", "+", "<=50K", "-1.5e-3", "007", "a=b"]
    rows = " / ".join(["note,x", *(f"{cell},1" for cell in formulas + others)])

    assert predict(rows, "--keep", "note").column("note") == [f"'{cell}" for cell in formulas] + others
    assert predict(rows, "--keep", "note", "--no-escape").column("note") == formulas + others


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: ("1," * 100_000 + "a\n") * 2, "limit is 100,000"),
        (lambda: "t,y\na,p\n" + "w" * 1_000_001 + ",q\n", "limit of 1,000,000"),
        (lambda: 't,y\na,p\nb,q\nc,p\n"' + "w\n" * 500_001 + '",q\n', "limit of 1,000,000"),
        (lambda: 't,y\na,p\nb,q\nc,p\n"' + "words\n" * 2_000_000 + '",q\n', "limit of 1,000,000"),
        (lambda: "x,y\n" + "1" * 32_000_001, "limit of 32,000,000"),
        (lambda: "1" * 32_000_001, "limit of 32,000,000"),
        (lambda: "x,y\n" + "".join(f"{i},c{i % 1001}\n" for i in range(4000)), "1,000 classes"),
        (lambda: "x,y\n" + "".join(f"{i},{i}.5\n" for i in range(12_000)), "12,000 different values"),
        (lambda: "x,y\n" + "1,a\n2,b\n" * 50_000 + '"1",' * 200_000 + "a\n", "100,001 cells or more"),
        (lambda: "1 1:1\n0 2147483648:1\n", "limit of 2,147,483,647"),
        (lambda: "1 1:1\n0 1:1e101\n", "limit of 1e+100"),
    ],
    ids=[
        "columns",
        "cell",
        "lines in a cell",
        "open cell",
        "second line",
        "line",
        "classes",
        "amounts",
        "late row",
        "index",
        "magnitude",
    ],
)
def test_input_past_a_limit_is_refused(advise, make, expected):
    assert expected in advise(make().encode(), "--task", "classify", code=1).stderr


def test_advise_and_inspect_show_how_each_column_was_read_and_each_guess_is_printed_once(svmcli, train):
    rows = [f"k{i};{i * i},5;{'uv'[i % 2]};2024-01-{i + 1:02};{'yes' if i % 3 else 'no'};{i // 3}" for i in range(6)]
    run = train(" / ".join(["key;mass;kind;day;paid;label", *rows]))

    assert [run.stderr.count(option) for option in ("--delimiter", "--decimal", "--no-header", "--target")] == [1] * 4
    kinds = {"key": "left out", "mass": "number", "kind": "category", "day": "date", "paid": "boolean"}
    for shown in (svmcli("advise", "train.txt").stdout, svmcli("inspect", "m.model").stdout):
        assert all(re.search(rf"{name} +{kind}", shown) for name, kind in kinds.items()), shown


def test_control_characters_in_names_and_labels_do_not_reach_the_terminal(svmcli, write):
    write("odd.csv", "\x1b[2J[red]x,y\x07 / 1,\x1b[31ma / ,\x1b[31ma / 8,b\x07 / 9,b\x07")

    for command in (["advise", "odd.csv"], ["train", "odd.csv", "-C", "1", "--sigma", "1"], ["inspect", "odd.model"]):
        run = svmcli(*command)
        shown = run.stdout + run.stderr
        assert "\\x1b[2J[red]x" in shown and not set("\x1b\x07") & set(shown)


def test_a_column_that_is_nearly_always_zero_has_no_extreme_value(svmcli, write):
    pixels = [0] * 980 + [1] * 12 + [3, 20, 60, 110, 160, 200, 230, 255]
    rows = " / ".join(f"{pixel},{row % 7},{'ab'[row % 2]}" for row, pixel in enumerate(pixels))

    assert "far from its usual" not in svmcli("advise", write("d.csv", f"pixel,x,label / {rows}")).stderr
