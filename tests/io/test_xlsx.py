import zipfile
from datetime import date, time, timedelta

import openpyxl
import pandas as pd
import pytest
from formats import refusal_under_a_cap
from helpers import warnings

import svmcli as api

TABLE = [["x", "kind", "label"], [1.5, "a", "lo"], [2.25, "b", "lo"], [8, "a", "hi"], [9.125, "b", "hi"]]
AS_CSV = "".join(",".join(map(str, row)) + "\n" for row in TABLE)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def rewrite(path, changes):
    """Change the parts of a workbook, as no library would."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            for old, new in changes.items():
                content = content.replace(old, new, 1)
            archive.writestr(name, content)


@pytest.fixture
def read(svmcli, tmp_path):
    def as_csv(book, *flags):
        if book:
            book.save(tmp_path / "t.xlsx")
        done = svmcli("convert", "t.xlsx", "-o", "t.csv", *flags)
        return (tmp_path / "t.csv").read_text(), done

    return as_csv


def test_a_title_a_margin_empty_rows_and_totals_are_passed_over(read):
    rows = [[], ["Sales, first quarter"], [], *TABLE[:3], [], *TABLE[3:], [], ["Total"]]
    book = workbook(Data=[[None, *row] for row in rows])
    book["Data"].merge_cells("B2:D2")

    text, done = read(book)

    assert text == AS_CSV and "skipped 1 row above the table" in done.stderr
    assert len(warnings(done)) == 1 and "t.xlsx, sheet 'Data', row 11: skipped" in warnings(done)[0]


def test_an_error_names_the_sheet_and_its_own_row(svmcli, tmp_path):
    rows = [[i + 0.5, "two\nlines", i % 2] for i in range(30)]
    rows[20][0] = "12..5"
    workbook(Data=[[], [], TABLE[0], *rows]).save(tmp_path / "t.xlsx")

    assert "t.xlsx, sheet 'Data', row 24: column 'x'" in svmcli("train", "t.xlsx", code=1).stderr


def test_the_first_sheet_that_shows_a_table_is_read_and_the_others_are_named(read, svmcli, tmp_path):
    book = workbook(Blank=[], Secret=TABLE, Cover=[["Sales"], ["Made", "today"]], Data=TABLE, Later=TABLE[:3])
    book["Secret"].sheet_state = "hidden"

    text, done = read(book)

    assert text == AS_CSV and "'Data', and not 'Later', 'Cover' (--sheet)" in warnings(done)[0]
    text, done = read(book, "--sheet", "later")
    assert text.splitlines() == AS_CSV.splitlines()[:3] and not warnings(done)
    assert "'Blank', 'Secret', 'Cover', 'Data', 'Later'" in svmcli("train", "t.xlsx", "--sheet", "Dat", code=1).stderr
    assert "sheet 'Blank' is empty" in svmcli("train", "t.xlsx", "--sheet", "Blank", code=1).stderr
    model = api.train(pd.DataFrame({"x": [1, 9] * 10}), ["lo", "hi"] * 10, C=1)
    assert len(model.predict(tmp_path / "t.xlsx", sheet="Later")) == 2


def test_a_merged_cell_gives_its_value_to_each_row(read):
    book = workbook(Data=[[None, *row] for row in [[], *TABLE]])
    book["Data"].merge_cells("D3:D4")
    book["Data"].merge_cells("D5:D6")

    assert read(book)[0] == AS_CSV


def test_a_formula_gives_its_stored_value_and_one_with_none_is_named(read, tmp_path):
    text, done = read(workbook(Data=[*TABLE, ["=1+2", "a", "lo"], ["#DIV/0!", "b", "hi"]]))
    assert text == AS_CSV + ",a,lo\n,b,hi\n" and "1 formula with no stored value" in warnings(done)[0]
    assert "A6" in warnings(done)[0]

    rewrite(tmp_path / "t.xlsx", {b"</f><v />": b"</f><v>3</v>", b"</f><v></v>": b"</f><v>3</v>"})
    text, done = read(None)
    assert text == AS_CSV + "3,a,lo\n,b,hi\n" and not warnings(done)


def test_days_times_and_durations_are_read_as_they_show(read):
    row = [date(2024, 2, 1), time(18, 30), timedelta(hours=36), True]

    assert read(workbook(Data=[list("abcd"), row]))[0] == "a,b,c,d\n2024-02-01,18:30:00,36:00:00,True\n"


def test_a_number_is_itself_beside_text_with_decimal_commas(svmcli, tmp_path):
    workbook(Data=[["a", "b", "label"], *(["1,5", 1.234, 0], ["2,25", 2.345, 1]) * 3]).save(tmp_path / "t.xlsx")

    for flags in ((), ("--decimal", ",")):
        assert svmcli("convert", "t.xlsx", *flags).stdout == "0 1:1.5 2:1.234\n1 1:2.25 2:2.345\n" * 3


def test_split_keeps_every_digit_and_makes_no_formula_of_text(svmcli, tmp_path):
    workbook(Data=[["x", "note", "label"], *([i + 0.25, "sign", i % 2] for i in range(8))]).save(tmp_path / "t.xlsx")
    rewrite(tmp_path / "t.xlsx", {b">0.25<": b">0.30000000000000004<", b">sign<": b">=1+1<"})

    svmcli("split", "t.xlsx", "--train", "a.xlsx", "--test", "b.xlsx")

    sheets = [openpyxl.load_workbook(tmp_path / f"{side}.xlsx", data_only=True)["Data"] for side in "ab"]
    assert min(row for sheet in sheets for row in list(sheet.values)[1:]) == (0.1 + 0.2, "=1+1", 0)


def test_a_far_cell_is_refused_by_name_unless_it_is_only_styled(read, tmp_path):
    book = workbook(Data=TABLE)
    book["Data"]["XFD1048576"].number_format = "0.00"
    assert read(book)[0] == AS_CSV

    book["Data"]["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    assert "sheet 'Data', whose cells reach XFD1048576" in refusal_under_a_cap("train", "t.xlsx", cwd=tmp_path)


@pytest.mark.parametrize(
    "rows",
    [
        lambda: b"<row><c><v>1</v></c></row>" * 5_000_000,
        lambda: b'<row r="1048576">' + b"<c/>" * 16_000 + b"<c><v>1</v></c></row>",
    ],
    ids=["zip bomb", "far cell with no address"],
)
def test_a_sheet_that_expands_hugely_is_refused(tmp_path, rows):
    workbook(Data=TABLE).save(tmp_path / "t.xlsx")
    rewrite(tmp_path / "t.xlsx", {b"</sheetData>": rows() + b"</sheetData>"})

    assert "unpacks past the limit" in refusal_under_a_cap("train", "t.xlsx", cwd=tmp_path)


def test_long_text_that_many_cells_share_is_refused(tmp_path):
    workbook(Data=TABLE).save(tmp_path / "t.xlsx")
    rewrite(tmp_path / "t.xlsx", {b"</sheetData>": b'<row><c t="s"><v>0</v></c></row>' * 9000 + b"</sheetData>"})
    with zipfile.ZipFile(tmp_path / "t.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (parts | {"xl/sharedStrings.xml": f"<sst><si><t>{'a' * 900_000}</t></si></sst>"}).items():
            archive.writestr(name, content)

    assert "unpacks past the limit" in refusal_under_a_cap("train", "t.xlsx", cwd=tmp_path)


def test_a_clock_past_a_day_is_a_duration_and_the_date_zero_is_missing(read):
    book = workbook(Data=[[], [None, "took", "paid"], [None, 0.25, 0], [None, 1.5, 45323], [None, 61, 45324]])
    for _, took, paid in book["Data"]["A3:C5"]:
        took.number_format, paid.number_format = "hh:mm", "d-mmm-yy"

    assert read(book)[0] == "took,paid\n06:00:00,\n36:00:00,2024-02-01\n1464:00:00,2024-02-02\n"


def test_the_parts_may_be_named_with_backslashes(read, tmp_path):
    workbook(Data=TABLE).save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as odd:
        for name in plain.namelist():
            odd.writestr(name.replace("/", "\\"), plain.read(name))

    assert read(None)[0] == AS_CSV


def test_a_cell_in_per_cent_suits_a_model_of_the_sheet_of_its_csv_and_of_bare_shares(svmcli, tmp_path):
    rows = [[(i * 37 % 101) / 100, (i * 37 % 101) / 200] for i in range(40)]
    book = workbook(Data=[["off", "target"], *rows])
    for row in book["Data"]["A2:B41"]:
        row[0].number_format, row[1].number_format = "0%", "0.0%;[Red]-0.0%"
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "shown.csv").write_text("off,target\n" + "".join(f"{x:.0%},{y:.1%}\n" for x, y in rows))
    (tmp_path / "bare.csv").write_text("off,target\n" + "".join(f"{x},{y}\n" for x, y in rows))
    svmcli("split", "t.xlsx", "--train", "a.xlsx", "--test", "b.xlsx", here=True)

    for known, new in (("a.xlsx", "shown.csv"), ("shown.csv", "t.xlsx"), ("bare.csv", "t.xlsx")):
        model = api.train(tmp_path / known, kernel="linear", C=100, epsilon=0.001)
        assert model.evaluate(tmp_path / new)["r2"] > 0.99
