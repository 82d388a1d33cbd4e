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

from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.model.evaluate import blocks_to_judge
from svmcli.model.file import load_model
from svmcli.model.reasons.probe import Columns
from svmcli.report.drivers import dependence
from svmcli.report.evidence import gather

ODD_CLASSES = ["<script>", "$x^", "_</svg><img src=x onerror=alert(1)>"]
CLASSIFIER = ["Gains", "ROC curve", "Precision and recall", "Confusion matrix", "Class by class"]
MARGINS = "Margins against the hinge"
# Appended to a copy of the page, to tell what the browser made of it.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
parent.document.title = JSON.stringify({
  active: all("script, img, iframe, object, a").length,
  drawn: all("svg").map(svg => svg.getBoundingClientRect().width),
  cropped: all(".plot").filter(plot => plot.scrollWidth > plot.clientWidth).length,
  svg_text: all("svg text").map(text => text.textContent),
  matrix: all(".matrix th").map(cell => cell.textContent),
  drivers: all("#drivers h4 bdi").map(name => name.textContent),
  width: innerWidth,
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
    return make_page(folder, folder / "<i>.csv", "-C", "1,10", "--sigma", "1,3"), folder


def test_the_page_is_whole_repeatable_and_names_no_folder(odd_page):
    page, folder = odd_page
    expected = [*CLASSIFIER[3:], *CLASSIFIER[1:3], "Decision boundary", MARGINS, "C by sigma"]
    assert titles(page) == expected
    assert "Training data?" in page
    assert str(folder) not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    run("report", "the.model", "<i>.csv", cwd=folder)
    assert (folder / "report.html").read_bytes() == page.encode()


@pytest.mark.parametrize("width", [360, 1200])
def test_a_browser_fits_the_page_and_shows_odd_names_as_text(odd_page, program, tmp_path, width):
    # The page forbids all scripts. The copy lifts that, so that the probe runs, and so would an injected one.
    opened, lifted = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", odd_page[0])
    # A window cannot be as narrow as a phone, but a frame can.
    frame = f'<iframe style="width: {width}px; border: 0" srcdoc="{html.escape(opened + PROBE)}"></iframe>'
    (tmp_path / "page.html").write_text(f'<meta charset="utf-8"><title></title>{frame}', "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1300,900", "--dump-dom"]
    command = [program("chromium"), *flags, f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", document)[1]))

    assert lifted == 1
    assert seen["active"] == 1  # the probe itself
    assert (seen["fetched"], seen["width"], seen["overflow"] <= 0) == (0, width, True)
    assert set(seen["drivers"]) == {"<b>w", "$\\frac{$"}
    assert len(seen["drawn"]) == 7 and not seen["cropped"]
    assert min(seen["drawn"]) > 260 and max(seen["drawn"]) < min(width, 460)
    assert {"<script>", "class $x^", "<b>w", "$\\frac{$"} <= set(seen["svg_text"])
    assert {"<script>", "$x^"} <= set(seen["matrix"])


def test_figures_are_scikit_learns(svmcli, tmp_path):
    from sklearn import metrics

    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(500, 3)), columns=["idle", "strong", "weak"])
    table["label"] = np.where(2 * table.strong + table.weak + generator.normal(size=500) > 1.5, "fraud", "good")
    table[:200].to_csv(tmp_path / "old.csv", index=False)
    table[200:].to_csv(tmp_path / "new.csv", index=False)
    svmcli("train", "old.csv", "--positive", "fraud", "-C", 1, "--sigma", 3, "--probabilities", "-o", "the.model")
    text = words(svmcli("report", "the.model", "new.csv", "--cost", "fraud=7", "-o", "-").stdout)
    answers = svmcli("predict", "the.model", "new.csv", "--cost", "fraud=7", "--probabilities")
    chances = np.array(answers.column("probability_fraud"), float)
    scores = np.array(svmcli("predict", "the.model", "new.csv", "--scores").column("score"), float)  # as fitted
    truth = (table.label[200:] == "fraud").to_numpy()
    (a, b), (c, d) = metrics.confusion_matrix(table.label[200:], answers.column())

    assert f"right on {a + d} of 300 rows" in text
    assert f"fraud {a} {b} good {c} {d}" in text
    assert f"fraud: AUC {metrics.roc_auc_score(truth, scores):.3f}" in text
    assert f"fraud: AP {metrics.average_precision_score(truth, scores):.3f}" in text
    assert f"Log loss {metrics.log_loss(truth, chances):.3g}" in text
    assert f"these answers cost {7 * b + c}. The cheapest single answer, always “fraud”, costs {c + d}" in text
    assert f"finds {a} of the {a + b} rows of “fraud”" in text and f"wrong about {c}." in text
    assert re.search(rf"0.125 \(in use\) {(a + c) / 300:.1%} {a} {b} {c} (★ )?{7 * b + c} ", text)
    (_, alarms), (missed, found) = metrics.confusion_matrix(truth, chances >= 0.7)
    assert re.search(rf" 0.7 \S+ {found} {missed} {alarms} (★ )?{7 * missed + alarms} ", text)
    assert f"top fifth of the rows holds {truth[np.argsort(-scores)[:60]].sum() / truth.sum():.0%}" in text
    assert f"wrong side: {np.mean((scores > 0) != truth):.1%}" in text
    assert f"on or past it: {np.mean(np.where(truth, scores, -scores) >= 0.995):.1%}" in text
    assert re.search(r"How the probability of “fraud” moves with each column.*? strong \d.* weak \d", text)
    assert "Decision boundary, in projection" in text
    assert "Training data?" not in text


def test_a_learned_C_is_not_drawn_as_a_search(tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 150))
    pd.DataFrame({"a": a, "b": b, "y": np.exp(a + b + noise / 2)}).to_csv(tmp_path / "amounts.csv", index=False)

    text = words(make_page(tmp_path, tmp_path / "amounts.csv", "--scale", "learned"))

    assert "(best of 2 trials)" in text and "Score by C" not in text


def test_a_text_model_shows_its_top_words(samples, tmp_path):
    text = words(make_page(tmp_path, samples / "spam.csv", "--kernel", "linear"))
    towards_spam, towards_ham = re.search(r"Largest weights Towards spam(.*)Towards ham(.*)A weight is", text).groups()
    assert "click" in towards_spam
    assert "meeting" in towards_ham
    assert "Score by C" in text
    assert re.search(r"What drives the answer .*: click \S+ (?:(?!message).)*absent present", text)


def test_the_answer_is_drawn_against_each_column_and_so_are_its_intervals(tmp_path):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.uniform(-1, 1, size=(500, 3)), columns=["left", "right", "the_hump"])
    table["plan"] = generator.choice(["a", "b", "c"], 500)
    table["y"] = 4 * table.left * table.right - 3 * table.the_hump**2 + table.plan.map({"a": 0, "b": 1, "c": -1})
    table.to_csv(tmp_path / "data.csv", index=False)
    page = make_page(tmp_path, "data.csv", "--task", "regress", "-C", 10, "--sigma", 2, "--folds", 3)
    model = load_model(tmp_path / "the.model")
    evidence = gather(model, blocks_to_judge(model, tmp_path / "data.csv", ReadOptions(), Listener()))

    left, _, hump, plan = (dependence(evidence, Columns(model.encoder.groups(), 6), n) for n in range(4))

    assert np.ptp(hump.means[:, 0] + 3 * hump.values**2) < 0.4 and np.ptp(hump.band, axis=0).max() < 0.2
    assert plan.names == ["a", "b", "c"] and plan.means[1:, 0] - plan.means[0] == pytest.approx([1, -1], abs=0.1)
    assert np.ptp(left.band[:, 0]) > 3 * np.ptp(left.means)  # its effect depends on another column
    assert page.count('aria-label="The answer by') == 4 and "the_<wbr>hump" in page
    assert "90% intervals hold the truth" in words(page) and "Intervals" in titles(page)


def test_rows_with_no_labels_show_the_columns_that_moved(svmcli, tmp_path):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(100, 10, size=(400, 3)), columns=["minutes", "calls", "still"])
    table["plan"], table["day"] = generator.choice(["a", "b"], 400), pd.date_range("2020-01-01", periods=400)
    table.assign(label=table.minutes + table.calls > 200).to_csv(tmp_path / "old.csv", index=False)
    moved = table.assign(minutes=table.minutes / 60, calls=None, plan="b", day=table.day - pd.Timedelta(days=200))
    moved.to_csv(tmp_path / "new.csv", index=False)

    page = make_page(tmp_path, "old.csv", "--loss", "logistic", "-C", 1, "--shuffle", scored_on="new.csv")

    drawn = re.findall(r'aria-label="(.*?), in training and now"', page)
    assert set(drawn) == {"minutes", "calls", "plan", "day", "The answers"}
    assert "have no labels" in page and "now, 100.0% empty" in page
    assert not {"Confusion matrix", "Thresholds", "Calibration"} & set(titles(page))


def test_among_many_classes_only_curves_that_tell_something_are_drawn(tmp_path):
    generator, labels = np.random.default_rng(0), np.repeat(np.arange(4), [80, 80, 80, 6])
    table = pd.DataFrame(8 * np.eye(3)[[0, 1, 1, 1]][labels] + generator.normal(size=(246, 3))).add_prefix("x")
    table.assign(label=labels).to_csv(tmp_path / "four.csv", index=False)
    page = make_page(tmp_path, "four.csv", "--loss", "logistic", "-C", 1)
    assert titles(page)[0] == "Confusion matrix" and "hinge" not in page
    assert sorted(re.findall(r"class (\d): AUC", page)) == ["1", "2"]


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


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "penguins.csv --target bill_depth_mm --task regress -C 1 --sigma 3",
            ["Truth against prediction", "Errors"],
        ),
        ("margin.csv --ignore label --task outliers", ["Scores", "Decision boundary"]),
        ("spam.csv --kernel string -C 1 --degree 3", [*CLASSIFIER, "Decision boundary, in projection", MARGINS]),
        ("margin.csv --ignore x1 -C 1 --sigma 1", [*CLASSIFIER, "Decision boundary", MARGINS]),
        ("margin.csv --target x1 --ignore label --task regress", ["Errors", "Fitted values"]),
        ("margin.csv --target label --task outliers", ["Scores", "ROC curve", "Decision boundary"]),
        ("margin.csv --route linear --loss hinge", ["Decision boundary", "Score by C", "Largest weights"]),
        ("penguins.csv --target species --loss logistic", ["Confusion matrix", "Largest weights"]),
        (
            "penguins.csv --target species --route neural -C 1",
            ["Confusion matrix", "Decision boundary, in projection"],
        ),
        *(
            (f"rings.libsvm --kernel {kernel} {route} -C 1", [*CLASSIFIER, "Decision boundary", MARGINS])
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
    assert "Decision boundary" in titles(page)


@pytest.mark.parametrize("arguments", ["report a.model data.csv", "advise data.csv --diagnose --plot curves.png"])
def test_without_matplotlib_the_extra_is_named(tmp_path, arguments):
    without = "import sys; sys.modules['matplotlib'] = None; from svmcli.cli.main import main; main()"
    command = [sys.executable, "-c", without, *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "[plot]" in done.stderr
    assert "Traceback" not in done.stderr
