"""Every labelled file of real data is read rightly with no option but its label column."""

import pytest

# name: (label column, examples, features). svmguide3.t has one class, so nothing can be trained on it.
FILES = {
    "csv/Skin_NonSkin.txt": ("SKIN", 245_057, 3),
    "csv/Telco-Customer-Churn.csv": ("Churn", 7043, 42),
    "csv/adult.data": (None, 32_561, 108),
    "csv/adult.test": (None, 16_281, 107),
    "csv/agaricus-lepiota.data": ("1", 8124, 116),
    "csv/amazon_cells_labelled.txt": ("Liked", 999, None),
    "csv/azodyn.csv": ("3", 188, 19),
    "csv/bank.csv": ("y", 4521, 48),
    "csv/breast_cancer_kaggle_data.csv": ("diagnosis", 569, 30),
    "csv/colon-cancer.txt": ("1", 62, 2000),
    "csv/covtype5000.test.csv": ("1", 5142, 51),
    "csv/covtype5000.train.csv": ("1", 4858, 53),
    "csv/ecoli.data": (None, 336, 7),
    "csv/iris.data": (None, 150, 4),
    "csv/mammography.csv": (None, 11_183, 6),
    "csv/occupancy_datatest.txt": ("Occupancy", 2665, 8),
    "csv/occupancy_datatraining.txt": ("Occupancy", 8143, 8),
    "csv/penguins.csv": ("species", 344, 15),
    "csv/penguins_raw.csv": ("Species", 344, 41),
    "csv/splice.data": ("1", 3190, None),
    "csv/titanic_train.csv": ("Survived", 891, 232),
    "csv/winequality-red.csv": ("quality", 1599, 11),
    "course/ex2data1.txt": (None, 100, 2),
    "course/ex2data2.txt": (None, 118, 2),
    "course/ex6data1.csv": ("y", 51, 2),
    "course/ex6data2.csv": ("y", 863, 2),
    "course/ex6data3.csv": ("y", 211, 2),
    "course/ex6data3.val.csv": ("y", 200, 2),
    "course/spam.test": (None, 1000, 1899),
    "course/spam.train": (None, 4000, 1899),
    "guide/svmguide1": (None, 3089, 4),
    "guide/svmguide1.t": (None, 4000, 4),
    "guide/svmguide2": (None, 391, 20),
    "guide/svmguide3": (None, 1243, 22),
    "guide/svmguide4": (None, 300, 10),
    "guide/svmguide4.t": (None, 312, 10),
    "libsvm/a9a": (None, 32_561, 123),
    "libsvm/a9a.t": (None, 16_281, 123),
    "libsvm/letor_mq2008_test.txt": (None, 2874, 46),
    "libsvm/letter.scale": (None, 15_000, 16),
    "libsvm/news.te": (None, 1430, 23_906),
    "libsvm/news.tr": (None, 2149, 23_909),
    "libsvm/news20.t": (None, 3993, 62_060),
    "libsvm/pendigits": (None, 7494, 16),
    "libsvm/pendigits.t": (None, 3498, 16),
    "libsvm/w8a": (None, 49_749, 300),
}


def arguments(real_data, name):
    target = FILES[name][0]
    return [real_data / name, "--json", *(["--target", target] if target else [])]


@pytest.mark.parametrize("name", FILES)
def test_advise_reads_the_file(svmcli, real_data, name):
    _, examples, features = FILES[name]

    advice = svmcli("advise", *arguments(real_data, name)).json

    assert advice["examples"] == examples
    # The vocabulary of a text has no count to check against, but it is what makes n large.
    assert advice["features"] == features if features else advice["features"] > 1000


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_a_model_of_the_file_scores_all_its_rows(svmcli, real_data, name):
    kernel = ["--kernel", "string"] if name == "csv/splice.data" else []
    svmcli("train", *arguments(real_data, name), *kernel, "-o", "m.model")

    scores = svmcli("evaluate", "m.model", real_data / name, "--json").json

    assert scores["rows"] == FILES[name][1]
    assert scores["accuracy"] >= scores["baseline_accuracy"]


def test_free_text_reaches_82_per_cent_on_every_fourth_row(svmcli, real_data, write):
    header, *rows = (real_data / "csv/amazon_cells_labelled.txt").read_bytes().splitlines(keepends=True)
    write("train.txt", b"".join([header, *(row for i, row in enumerate(rows) if i % 4 != 3)]))
    write("test.txt", b"".join([header, *rows[3::4]]))

    assert svmcli("train", "train.txt", "--json").json["route"] == "linear"
    assert svmcli("evaluate", "train.model", "test.txt", "--json").json["accuracy"] >= 0.82


def test_adult_test_is_scored_despite_its_first_line_and_dotted_labels(svmcli, real_data):
    svmcli("train", real_data / "csv/adult.data", "--kernel", "linear", "-C", "1", "-o", "m.model")

    scores = svmcli("evaluate", "m.model", real_data / "csv/adult.test", "--json").json

    assert scores["rows"] == 16_281
    assert scores["accuracy"] == pytest.approx(0.854, abs=0.005)
