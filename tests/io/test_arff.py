import numpy as np
import pytest
from formats import FIXED
from helpers import write_libsvm

HEAD = "@relation r\n@attribute x numeric\n@attribute class {p,q}\n@data\n"


@pytest.fixture
def as_csv(svmcli, tmp_path):
    def read(content):
        svmcli("convert", "-", "-o", "t.csv", stdin=content)
        return (tmp_path / "t.csv").read_text().splitlines()

    return read


@pytest.mark.parametrize(("end", "codec"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")])
def test_it_is_read_as_weka_reads_it(as_csv, end, codec):
    lines = [
        "% Written by hand",
        "@RELATION 'a b'",
        "@ATTRIBUTE\t'the \\'size\\''\tINTEGER [0, 9]  % a remark",
        "@attribute kind{ 'a b' , \"50%\",c}",
        "@attribute note string",
        '@attribute when date "dd/MM/yyyy HH:mm"',
        "",
        "@DATA",
        "1.5, 'a b', 'it\\'s, né', '01/02/2024 18:00' % another",
        "% gone",
        '?,"50%",?,?',
        "{2 x, 3 ?}",
    ]

    assert as_csv(end.join(lines).encode(codec)) == [
        "the 'size',kind,note,when",
        '1.5,a b,"it\'s, né",2024-02-01 18:00:00',
        ",50%,,",
        "0,a b,x,",
    ]


def test_nominal_numbers_are_categories(svmcli):
    rows = "".join(f"{i % 3 + 1},{i % 2}.5\n" for i in range(30))
    content = f"@relation r\n@attribute zone {{1,2,3}}\n@attribute class {{0.5,1.5}}\n@data\n{rows}"

    summary = svmcli("train", "-", *FIXED, "--json", stdin=content).json

    assert (summary["features"], summary["classes"]) == (3, ["0.5", "1.5"])


def test_wide_sparse_rows_give_the_model_of_libsvm_format(svmcli, tmp_path):
    random = np.random.default_rng(0)
    X, y = (random.random((40, 2500)) < 0.01) * 2.0, np.arange(40) % 2
    head = "".join(f"@attribute w{i} numeric\n" for i in range(2500))
    rows = (
        ", ".join([*(f"{i} 2" for i in np.flatnonzero(x)), *["2500 1"] * label]) for x, label in zip(X, y, strict=True)
    )
    (tmp_path / "a").write_text(f"@relation r\n{head}@attribute class {{0,1}}\n@data\n{{" + "}\n{".join(rows) + "}\n")
    write_libsvm(tmp_path / "b", X, y)

    for name in "ab":
        svmcli("train", name, "-C", 1)

    assert (tmp_path / "a.model").read_bytes() == (tmp_path / "b.model").read_bytes()
    assert svmcli("predict", "b.model", "a", "--scores").stdout == svmcli("predict", "b.model", "b", "--scores").stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEAD + "1,p\n\n2,Q\n", "line 7: '2,Q' has a value that its attribute does not list"),
        (HEAD + "1,p\n2..5,q\n", "line 6: '2..5,q' has text"),
        (HEAD + "1,p\n2\n", "line 6: '2' is not a row of 2 values"),
        (HEAD + "1,p,{5}\n", "{weight}"),
        (HEAD + "{7 1}\n", "line 5"),
        (HEAD, "no rows"),
        (HEAD.replace("@data\n", ""), "no @data"),
        (HEAD.replace("numeric", "relational"), "line 2"),
        (HEAD.replace("{p,q}", "{" + "'a'," * 60 + "b c"), "line 3"),
        (HEAD.replace("numeric", "date yyyy-MM-dd") + "2024-01-01,p\n2024-13-01,q\n", "line 6: '2024-13-01'"),
    ],
)
def test_a_fault_is_named_with_its_line(svmcli, content, words):
    assert words in svmcli("train", "-", stdin=content, code=1).stderr


def test_tabs_and_spaces_part_values_and_a_sparse_row_may_omit_a_string(as_csv):
    head = "@relation r\n@attribute x numeric\n@attribute note string\n@attribute class {p,q}\n@data\n"

    rows = as_csv(head + "1\t'a  b'\tq\n2  c , p\n{0 3,2 q}\n{1 0}\n{}\n")

    assert rows[1:] == ["1,a  b,q", "2,c,p", "3,,q", "0,0,p", "0,,p"]


@pytest.mark.parametrize(
    ("pattern", "cell", "meant"),
    [
        ("dd/MM/yyyy hh:mm a", "05/06/2021 12:30 AM", "2021-06-05 00:30:00"),
        ("d MMM yyyy 'at' h a", "5 Jun 2021 at 3 PM", "2021-06-05 15:00:00"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSZ", "2021-06-05T01:02:03.250+0200", "2021-06-05 01:02:03.250000+02:00"),
        ("dd/MM/yy", "05/06/67", "1967-06-05"),
        ("dd/MM/yy", "05/06/30", "2030-06-05"),
    ],
)
def test_a_date_follows_its_java_pattern(as_csv, pattern, cell, meant):
    assert as_csv(HEAD.replace("numeric", f'date "{pattern}"') + f"'{cell}',p\n")[1] == f"{meant},p"
