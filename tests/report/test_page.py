"""`report`: the page's figures against scikit-learn's, every kind of model, and a real browser."""

import html
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from harness import run

ODD_CLASSES = ["<script>", "$x^", "_</svg><img src=x onerror=alert(1)>"]
CLASSIFIER = ["Confusion matrix", "Class by class", "ROC curve", "Precision and recall"]
MARGINS = "Margins against the hinge"
# Appended to a copy of the page, to tell what the browser made of it.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
document.title = JSON.stringify({
  active: all("script, img, iframe, object, a").length,
  drawn: all("svg").map(svg => svg.getBoundingClientRect().width),
  svg_text: all("svg text").map(text => text.textContent),
  matrix: all(".matrix th").map(cell => cell.textContent),
  overflow: document.documentElement.scrollWidth - innerWidth,
  fetched: performance.getEntriesByType("resource").length,
});
</script>"""


def titles(page):
    return re.findall(r"<h3>(.*?)</h3>", page)


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def make_page(folder, data, *flags, scored_on=None):
    run("train", folder / data, *flags, "-o", folder / "the.model")
    run("report", folder / "the.model", folder / (scored_on or data), "-o", folder / "the.html")
    return (folder / "the.html").read_text("utf-8")


@pytest.fixture(scope="module")
def odd_page(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("odd"), np.random.default_rng(0)
    labels = generator.integers(3, size=120)
    table = pd.DataFrame(generator.normal(size=(120, 2)) + 3 * np.eye(3)[labels, :2], columns=["<b>w", "$\\frac{$"])
    table.assign(label=np.array(ODD_CLASSES)[labels]).to_csv(folder / "<i>.csv", index=False)
    return make_page(folder, folder / "<i>.csv"), folder


def test_the_page_is_whole_repeatable_and_names_no_folder(odd_page):
    page, folder = odd_page
    expected = ["Decision boundary", "Permutation importance", *CLASSIFIER, "Calibration", MARGINS, "C by sigma"]
    assert titles(page) == expected
    assert "Training data?" in page
    assert str(folder) not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    run("report", "the.model", "<i>.csv", cwd=folder)
    assert (folder / "report.html").read_bytes() == page.encode()


def test_a_browser_shows_odd_names_as_text(odd_page, program, tmp_path):
    # The page forbids all scripts. The copy lifts that, so that the probe runs, and so would an injected one.
    opened, lifted = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", odd_page[0])
    (tmp_path / "page.html").write_text(opened + PROBE, "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=520,900", "--dump-dom"]
    command = [program("chromium"), *flags, f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", document)[1]))

    assert lifted == 1
    assert seen["active"] == 1  # the probe itself
    assert (seen["fetched"], seen["overflow"] <= 0) == (0, True)
    assert len(seen["drawn"]) == 6
    assert min(seen["drawn"]) > 300
    assert {"<script>", "class $x^", "<b>w", "$\\frac{$"} <= set(seen["svg_text"])
    assert {"<script>", "$x^"} <= set(seen["matrix"])


def test_figures_are_scikit_learns(svmcli, tmp_path):
    from sklearn import metrics

    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(500, 3)), columns=["idle", "strong", "weak"])
    table["label"] = np.where(2 * table.strong + table.weak + generator.normal(size=500) > 1.5, "fraud", "good")
    table[:200].to_csv(tmp_path / "old.csv", index=False)
    table[200:].to_csv(tmp_path / "new.csv", index=False)
    flags = ["--positive", "fraud", "-C", 1, "--sigma", 3, "--probabilities"]
    text = words(make_page(tmp_path, "old.csv", *flags, scored_on="new.csv"))
    answers = svmcli("predict", "the.model", "new.csv", "--scores", "--probabilities")
    truth, scores = (table.label[200:] == "fraud").to_numpy(), np.array(answers.column("score"), float)
    (a, b), (c, d) = metrics.confusion_matrix(table.label[200:], answers.column())

    assert f"right on {a + d} of 300 rows" in text
    assert f"fraud {a} {b} good {c} {d}" in text
    assert f"fraud: AUC {metrics.roc_auc_score(truth, scores):.3f}" in text
    assert f"fraud: AP {metrics.average_precision_score(truth, scores):.3f}" in text
    assert f"Log loss {metrics.log_loss(truth, np.array(answers.column('probability_fraud'), float)):.3f}" in text
    assert f"wrong side: {(b + c) / 300:.1%}" in text
    assert f"on or past it: {np.mean(np.where(truth, scores, -scores) >= 0.995):.1%}" in text
    assert re.search(r"Permutation importance strong \S+ weak ", text)
    assert "Decision boundary, in projection" in text
    assert "Training data?" not in text


def test_a_text_model_shows_its_top_words(samples, tmp_path):
    text = words(make_page(tmp_path, samples / "spam.csv", "--kernel", "linear"))
    towards_spam, towards_ham = re.search(r"Towards spam(.*)Towards ham(.*)A weight is", text).groups()
    assert "click" in towards_spam
    assert "meeting" in towards_ham
    assert "Score by C" in text


def test_many_rows_and_classes_stay_under_two_megabytes(tmp_path):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.random((60_000, 2)).round(5), columns=["a", "b"])
    table["label"] = generator.integers(10, size=len(table))  # noise makes the busiest picture
    table[:600].to_csv(tmp_path / "few.csv", index=False)
    table.to_csv(tmp_path / "many.csv", index=False)
    page = make_page(tmp_path, "few.csv", "-C", 1, "--sigma", 0.05, scored_on="many.csv")
    assert "of 60,000 rows" in page
    assert len(page.encode()) < 2_000_000


def test_many_classes_show_the_pair_that_is_mixed_up(tmp_path):
    generator, labels = np.random.default_rng(0), np.arange(300) % 6
    centres = 8 * np.eye(6)[[0, 1, 2, 3, 2, 5]]
    table = pd.DataFrame(centres[labels] + generator.normal(size=(300, 6))).add_prefix("x")
    table.assign(label=labels).to_csv(tmp_path / "six.csv", index=False)
    assert "score for class 4 over class 2" in make_page(tmp_path, "six.csv", "-C", 1, "--sigma", 4)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "penguins.csv --target bill_depth_mm --task regress -C 1 --sigma 3",
            ["Fitted values, in projection", "Permutation importance", "Truth against prediction", "Errors"],
        ),
        ("margin.csv --ignore label --task outliers", ["Decision boundary", "Permutation importance", "Scores"]),
        ("spam.csv --kernel string -C 1 --degree 3", ["Decision boundary, in projection", *CLASSIFIER, MARGINS]),
        slow("margin.csv --ignore x1 -C 1 --sigma 1", ["Decision boundary", *CLASSIFIER, MARGINS]),
        slow("margin.csv --target x1 --ignore label --task regress", ["Fitted values", "Errors", "C by sigma"]),
        slow("margin.csv --target label --task outliers", ["Decision boundary", "ROC curve", "Scores"]),
        slow("margin.csv --route linear --loss hinge", ["Decision boundary", "Largest weights", "Score by C"]),
        slow("penguins.csv --target species --loss logistic", ["Largest weights", "Calibration"]),
        slow("penguins.csv --target species --route neural -C 1", ["Permutation importance", "Calibration"]),
        *(
            slow(f"rings.libsvm --kernel {kernel} {route} -C 1", ["Decision boundary", *CLASSIFIER, MARGINS])
            for kernel in ("gaussian", "polynomial", "sigmoid", "chi-square", "intersection")
            for route in ("--route exact", "--landmarks 30")
        ),
    ],
)
def test_each_kind_of_model_gets_its_pictures(samples, tmp_path, arguments, expected):
    name, *flags = arguments.split()
    page = make_page(tmp_path, samples / name, *flags)
    assert [title for title in titles(page) if title in expected] == expected
    assert not re.search(r"\b(nan|None)\b", words(page))


def test_a_stock_model_scores_as_svm_predict_does(svmcli, samples, program, tmp_path):
    subprocess.run([program("svm-train"), "-q", samples / "rings.libsvm", "stock"], cwd=tmp_path, check=True)
    command = [program("svm-predict"), samples / "rings_new.libsvm", "stock", "answers"]
    right, rows = re.search(r"\((\d+)/(\d+)\)", subprocess.check_output(command, cwd=tmp_path, text=True)).groups()
    page = svmcli("report", "stock", samples / "rings_new.libsvm", "-o", "-").stdout
    assert f"right on {right} of {rows} rows" in page
    assert titles(page)[0] == "Decision boundary"


@pytest.mark.parametrize("arguments", ["report a.model data.csv", "advise data.csv --diagnose --plot curves.png"])
def test_without_matplotlib_the_extra_is_named(tmp_path, arguments):
    without = "import sys; sys.modules['matplotlib'] = None; from svmcli.cli.main import main; main()"
    command = [sys.executable, "-c", without, *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "[plot]" in done.stderr
    assert "Traceback" not in done.stderr
