"""One table, saved in many ways, gives the same numbers. Each kind of column gives the right ones."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from svmcli.core.dataset import dense, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.encoder import Encoder
from svmcli.features.labels import Targets
from svmcli.features.new_data import read_new
from svmcli.features.training_data import read_training

HEADER = ["mass", "change", "town", "label"]
ROWS = [
    ["1234.5", "-2.25", "Orléans", "a"],
    ["20.5", "3", "New York", "b"],
    ["7000", "", "Orléans", "b"],
    ["15.75", "-8", "New York", "a"],
]
X = [[1234.5, -2.25, 0, 0, 1], [20.5, 3, 0, 1, 0], [7000, -2.25, 1, 0, 1], [15.75, -8, 0, 1, 0]]


def saved(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def respelled(text, *pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


CLEAN = saved()
SEMICOLONS = saved(delimiter=";")
FORMS = {
    "semicolons": SEMICOLONS,
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "runs of spaces": respelled(CLEAN, (",,", ",NA,"), ("New York", '"New York"'), (",", "   ")),
    "padded": CLEAN.replace(",", " , "),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "crlf": saved(lineterminator="\r\n"),
    "cr": saved(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nBy,Ann\n" + CLEAN,
    "group names": "Values,,Details,\n" + CLEAN,
    "comments": "# Source: us\n# and them\n" + CLEAN.replace("7000", "# checked\n7000"),
    "header as a comment": "# " + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "units row": CLEAN.replace("label\n", "label\nkg,%,,\n"),
    "totals row": CLEAN + "Total,-7.25,,\n",
    "empty rows": CLEAN.replace("7000", "\n  \n,,,\n7000") + "\n,,,\n",
    "repeated header": saved([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": saved([HEADER, *([*row, ""] for row in ROWS)]),
    "R's row names": saved([HEADER, *([i + 1, *row] for i, row in enumerate(ROWS))], quoting=csv.QUOTE_ALL),
    "header in capitals": CLEAN.replace("mass,change", "MASS , Change"),
    "no header": saved(ROWS),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": saved(quoting=csv.QUOTE_ALL).replace(".", ","),
    "thousands commas": respelled(SEMICOLONS, ("1234", "1,234"), ("7000", "7,000")),
    "thousands points": respelled(SEMICOLONS, (".", ","), ("1234", "1.234"), ("7000", "7.000")),
    "thousands spaces": respelled(SEMICOLONS, (".", ","), ("1234", "1\u00a0234"), ("7000", "7 000")),
    "other minus signs": respelled(CLEAN, ("-2.25", "(2.25)"), ("-8", "−8")),
    "currency": respelled(CLEAN, ("1234", "$1234"), ("20.5", "$20.5")),
    "missing word": CLEAN.replace(",,", ",n/a,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "totals and average": CLEAN + "Total,-7.25,,\nAverage,-2.4,,\n",
    "pandas' index": saved([["", *HEADER], *([i * 7 % 5, *row] for i, row in enumerate(ROWS))]),
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [HEADER, ["---"] * 4, *ROWS]),
    "unseen characters": CLEAN.replace("York", "York\u200b", 1).replace("mass", "\u200emass"),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "data"

    return write


@pytest.fixture
def learn(file):
    return lambda content, **options: read_training(file(content), ReadOptions(**options), Listener())


@pytest.fixture
def column(learn):
    """Learn a column of these cells, beside a plain measurement."""

    def learn_column(cells, name="c", **options):
        rows = [(cell, i * 1.5, "ab"[i % 2]) for i, cell in enumerate(cells)]
        data = learn(saved([(name, "x", "label"), *rows], delimiter="\t"), **options)
        return data.encoder.describe()[0]["kind"], dense(data.load().X)[:, :-1]

    return learn_column


def encoded(source, data):
    return dense(stack([block.X for block in read_new(source, data.encoder, data.labels, ReadOptions(), Listener())]))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers_in_training_and_prediction(learn, file, form):
    data = learn(FORMS[form])

    assert data.load().X.tolist() == X
    assert data.y.tolist() == [0, 1, 1, 0]
    clean = learn(CLEAN)
    assert encoded(file(FORMS[form]), clean).tolist() == X


def test_other_encodings(learn):
    chinese = "城市,人口,类别\n北京市,21,大城市\n上海市,24,大城市\n拉萨市,1,小城市\n"

    assert learn(chinese.encode("gb18030")).labels.names == ("大城市", "小城市")
    assert learn("x,y\n1,да\n2,нет\n".encode("koi8-r"), encoding="koi8-r").labels.names == ("да", "нет")


def test_the_named_target_shows_which_row_is_the_header(learn):
    assert learn("Details,Values\ntown,liked\nLeeds,0\nYork,1\n", target="liked").rows == 2


def test_a_unit_in_new_cells_must_be_the_one_in_the_columns_name(learn, file):
    data = learn("mass_kg,label\n1,a\n2,b\n")

    assert encoded(file("mass_kg\n1.5 kg\n"), data).tolist() == [[1.5]]
    with pytest.raises(SvmcliError, match="'15 g'"):
        encoded(file("mass_kg\n15 g\n"), data)


def test_stray_quotes_do_not_swallow_rows(learn):
    data = learn('text\tlabel\n"Design flaw\t0\nIt is 5" wide\t1\n"Good" buy\t1\nbad one"\t0\n')

    assert data.y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("header", ["2019,2020,2021,kind", "0,1,2,kind"])
def test_numbers_can_name_columns(learn, header):
    assert learn(header + "\n" + "".join(f"{i}.5,{i}.25,{-i},{'ab'[i % 2]}\n" for i in range(8))).rows == 8


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("c", [f"{i * 37 % 1009}" for i in range(60)], "number"),
        ("X", [f"{i}" for i in range(60)], "left out"),
        ("c", [f"{i * 7 % 29}" for i in range(60)], "number"),
        ("c", [f"{i * 7 % 200}" for i in range(200)], "left out"),
        ("year", [f"{1950 + i}" for i in range(60)], "number"),
        ("userId", [f"{i * 37 % 101}" for i in range(60)], "left out"),
        ("row", [f"{i}" for i in range(60)], "left out"),
        ("c", [f"A-{i}" for i in range(60)], "left out"),
        ("c", ["7"] * 6, "left out"),
        ("c", ["1", ""] * 3, "category"),
        ("c", [f"note number {i} here" for i in range(60)], "left out"),
        ("c", ["0", "1", "2", "3+"] * 5, "category"),
        ("c", ["NA", "EU", "None"] * 5, "category"),
        ("c", ["1.2.10", "1.3.11"] * 5, "category"),
        ("c", ["TRUE", "false", "True", ""], "boolean"),
        ("c", ["1 kg", "2.5 kg", "7 kg", "?"], "number"),
        ("c", ["08:30", "17:45", "9:05 pm"], "date"),
    ],
)
def test_the_kind_of_a_column(column, name, cells, kind):
    assert column(cells, name)[0] == kind


def test_a_different_unit_is_not_read_as_the_usual_one(column):
    with pytest.raises(SvmcliError, match=r"line 6.*'500 g'"):
        column(["1 kg", "2.5 kg", "7 kg", "3 kg", "500 g"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $ 1,200.50 ", " $ (5.25)", " $ -   ", "($3.00)"], [1200.5, -5.25, 0, -3]),
        (["1.200,50 €", "-5,25 €", " -   € "], [1200.5, -5.25, 0]),
        (["R$ 1.200,50", "-R$ 5,25", "R$ 3"], [1200.5, -5.25, 3]),
        (["CHF 1'200.50", "CHF -5.25", "CHF 3"], [1200.5, -5.25, 3]),
        (["12.5%", "-3%", "100 %"], [12.5, -3, 100]),
    ],
)
def test_money_and_per_cent_are_numbers(column, cells, values):
    assert column(cells)[1].ravel().tolist() == values


class Warnings(Listener, list):
    warn = list.append


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("c", ["02134", "10001", "94105", "02134"], "'02134' looks like a code"),
        ("c", ["35%", "0.4", "20%", "55%"], "line 3: column 'c' is in per cent"),
        ("c", ["3", "9", "4", "7", "5", "28"], "line 7: column 'c' holds the sum"),
        ("c", ["2024-01-05", "9999-12-31", "2024-01-09", "2024-02-01", "2024-03-01"], "holds 9999-12-31"),
        ("c", ["3", "9", "4", "7", "5", "27"], None),
        ("c", ["1", "-1", "1", "1", "-1", "-1", "1", "1"], None),
        ("month", ["01", "12", "07", "01"], None),
        ("c", ["35%", "0", "20%", "55%"], None),
    ],
)
def test_a_doubtful_column_gets_one_warning_and_a_plain_one_none(file, name, cells, expected):
    heard = Warnings()
    rows = [(cell, i * i % 7, "ab"[i % 2]) for i, cell in enumerate(cells)]

    read_training(file(saved([(name, "x", "label"), *rows])), ReadOptions(), heard)

    assert [expected in warning for warning in heard] == [True] if expected else not heard


def test_labels_that_are_one_number_are_merged_with_a_warning_if_they_may_be_codes(file):
    for labels, count in ((["1.1", "1.10", "2", "2"], 1), (["1", "1.0", "2", "+2"], 0)):
        heard = Warnings()
        data = read_training(
            file(saved([("x", "label"), *zip((4, 1, 3, 2), labels, strict=True)])), ReadOptions(), heard
        )
        assert (data.y.tolist(), len(heard)) == ([0, 0, 1, 1], count)


def test_a_row_of_hashes_is_no_comment(column):
    with pytest.raises(SvmcliError, match=r"line 3.*'#####'"):
        column(["1.5", "#####", "2.5", "4"])


def test_one_column_with_decimal_commas(file):
    data = read_training(file("v\n1,5\n2,25\n"), ReadOptions(), Listener(), targets=Targets.OPTIONAL_CLASSES)

    assert data.load().X.tolist() == [[1.5], [2.25]]


def test_bare_sentences_are_rows_for_a_model_of_text(learn, file):
    data = learn("text,label\ngood phone here,a\nbad phone there,b\nvery good one,a\n")

    for sentences in (["good phone"], ["good, very good"], ["good, very good", "bad, so bad"]):
        expected = encoded(pd.DataFrame({"text": sentences}), data)
        assert encoded(file("\n".join(sentences)), data).tolist() == expected.tolist()


@pytest.mark.parametrize("cell", ["2024-02", "Feb-24", "February 2024", "2024年2月", "2024年2月1日", "20240201"])
def test_months_and_other_spellings_of_a_day(column, cell):
    first = "20240101" if cell.isdigit() else "2024-01-01"

    assert column([first, cell], "date")[1][:, 0].tolist() == [19723, 19754]


def test_durations_may_pass_a_day(column):
    assert column(["6:00:00", "36:00:00"])[1][:, 0].tolist() == [21_600, 129_600]


def test_rare_categories_are_pooled(column):
    _, X = column(["a"] * 30 + ["b"] * 20 + [f"t{i}" for i in range(50)])

    assert X.sum(axis=0).tolist() == [30, 20, 50]


def test_a_very_wide_one_hot_column_is_sparse(learn):
    data = learn("c,label\n" + "".join(f"v{i:04},{i % 2}\n" for i in range(1500)), categorical=("c",))

    assert (sparse.eye_array(1500) != data.load().X).nnz == 0


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31 18:00", "2024-02-01T06:00:00Z"],
        ["2024-01-31T23:30+05:30", "2024-02-01 01:00:00 -0500"],
        ["31/01/2024 18:00", "01/02/2024 06:00"],
        ["1/31/24 6:00 PM", "2/1/24 6:00 AM"],
        ["31.01.2024 18:00", "01.02.2024 06:00"],
        ["31 Jan 2024 18:00", "February 1, 2024 06:00"],
        ["2024/01/31 7:00:00 PM GMT+1", "2024/02/01 6:00:00\u202fAM EST"],
        ["Wed Jan 31 18:00:00 2024", "Thu Feb  1 06:00:00 UTC 2024"],
    ],
)
def test_dates_become_days_and_the_time_of_day(column, cells):
    kind, X = column(cells)

    assert kind == "date"
    np.testing.assert_allclose(X, [[19753.75, -1, 0], [19754.25, 1, 0]], atol=1e-9)


def test_text_is_weighted_as_scikit_learn_weights_it(learn):
    texts = ["Good phone, good price", "bad phone and bad case", "a good phone case", "the price is bad"]
    data = learn(saved([("text", "label"), *zip(texts, "abab", strict=True)]))
    terms = [name.removeprefix("text: ") for name in data.encoder.feature_names()]
    wholes = [term for term in terms if "*" not in term]
    parts = [term for term in terms if "*" in term]
    runs = [f" {part} ".replace(" *", "").replace("* ", "") for part in parts]
    settings = {"sublinear_tf": True, "norm": None}
    of_words = TfidfVectorizer(vocabulary=wholes, ngram_range=(1, 2), token_pattern=r"\w+", **settings)
    of_runs = TfidfVectorizer(vocabulary=runs, ngram_range=(4, 4), analyzer="char_wb", **settings)
    bare = [text.replace(",", "") for text in texts]
    expected = normalize(sparse.hstack([of_words.fit_transform(bare), 0.7 * of_runs.fit_transform(bare)]))

    assert {"good phone", "price", "a", "pho*", "*hone*", "*one"} < set(terms) and "bad case" not in terms
    np.testing.assert_allclose(data.load().X.toarray()[:, list(map(terms.index, wholes + parts))], expected.toarray())


def test_text_without_spaces_shares_terms(learn):
    X = learn("text,label\n这个手机很好,a\n质量很好啊,a\n电池太差了,b\n服务太差,b\n").load().X.toarray()

    assert (X @ X.T > 0).tolist() == [[True, True, False, False]] * 2 + [[False, False, True, True]] * 2


def test_a_sequence_is_its_code_points(file):
    path = file("name,dna,label\nx,ACGTA,p\ny,0110,q\n")
    data = read_training(path, ReadOptions(), Listener(), sequence=True)

    assert data.encoder.n == 5
    assert data.load().X[:, :6].toarray().tolist() == [[*b"ACGTA", 0], [*b"0110", 0, 0]]


def test_data_in_memory_is_read_as_its_file_is(learn):
    frame = pd.read_csv(io.StringIO(CLEAN))
    assert read_training(frame, ReadOptions(), Listener()).load().X.tolist() == X
    assert encoded(frame.iloc[:, ::-1], learn(CLEAN)).tolist() == X

    for matrix in (np.array(X), sparse.csr_array(X)):
        data = read_training(matrix, ReadOptions(), Listener(), y=[10, 2, 2, 10])
        assert (data.labels.names, data.y.tolist()) == (("2", "10"), [1, 0, 0, 1])
        assert dense(data.load().X).tolist() == encoded(np.array(X), data).tolist() == X


def test_a_stock_models_encoder_lumps_unseen_indices(learn, file):
    labels, encoder = learn(CLEAN).labels, Encoder.for_indices([2, 5], lump_unseen=True)

    [block] = read_new(file("1 1:3 2:7 9:4\n1 5:1\n"), encoder, labels, ReadOptions(), Listener())

    assert block.X.toarray().tolist() == [[7, 0, 5], [0, 1, 0]]
