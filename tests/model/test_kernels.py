"""Each kernel against its definition, and against scikit-learn."""

from collections import Counter

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, warnings, write_csv, write_libsvm
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise
from sklearn.svm import SVC

from svmcli.model.kernels import KERNELS


def chi_square(x, z):
    return np.exp(-0.3 * sum((a - b) ** 2 / (a + b) for a, b in zip(x, z, strict=True) if a + b))


def laplace(X, Z, gamma):
    return Matern(1 / gamma, nu=0.5)(X, Z)


def overlaps(X, Z):
    """min(a, b) is (a + b - |a - b|) / 2."""
    return (X.sum(axis=1)[:, None] + Z.sum(axis=1) - pairwise.manhattan_distances(X, Z)) / 2


# By name: the parameters, the definition for two rows, and an oracle for two matrices.
NUMERIC = {
    "linear": ({}, np.dot, pairwise.linear_kernel),
    "gaussian": ({"gamma": 0.3}, lambda x, z: np.exp(-0.3 * sum((x - z) ** 2)), pairwise.rbf_kernel),
    "laplace": ({"gamma": 0.3}, lambda x, z: np.exp(-0.3 * sum((x - z) ** 2) ** 0.5), laplace),
    "polynomial": (
        {"gamma": 0.5, "degree": 3, "coef0": 2.0},
        lambda x, z: (0.5 * x @ z + 2) ** 3,
        pairwise.polynomial_kernel,
    ),
    "sigmoid": ({"gamma": 0.1, "coef0": -1.0}, lambda x, z: np.tanh(0.1 * x @ z - 1), pairwise.sigmoid_kernel),
    "chi-square": ({"gamma": 0.3}, chi_square, pairwise.chi2_kernel),
    "intersection": ({}, lambda x, z: np.minimum(x, z).sum(), overlaps),
}
TEXTS = ["abracadabra", "cadabra", "a", "aaaa", "banana bandana", "支持向量机", "向量 😀😀", "zzz"]


def histograms(rows, features, filled, seed):
    random = np.random.default_rng(seed)
    return random.random((rows, features)) * (random.random((rows, features)) < filled)


def code_points(texts):
    return csr_array(np.array([[ord(letter) for letter in text.ljust(20, "\0")] for text in texts], float))


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"string"}))
@pytest.mark.parametrize(("features", "filled", "layout"), [(6, 0.7, np.array), (300, 0.015, csr_array)])
def test_a_kernel_is_its_definition(name, features, filled, layout):
    parameters, definition, oracle = NUMERIC[name]
    X, Z = histograms(12, features, filled, seed=0), histograms(9, features, filled, seed=1)
    X[0], X[1] = 0, Z[1]

    similarities = KERNELS[name](**parameters).matrix(layout(X), layout(Z))

    # The Laplace kernel takes the square root of the rounding in a distance of zero.
    error = 1e-7 if name == "laplace" else 1e-12
    assert similarities == pytest.approx(cdist(X, Z, definition), abs=error)
    assert similarities == pytest.approx(oracle(X, Z, **parameters), abs=error)


@pytest.mark.parametrize("positional", [False, True])
@pytest.mark.parametrize("degree", [1, 3, 8])
def test_the_string_kernel_is_its_definition(degree, positional):
    def counts(text):
        spans = ((start, end) for end in range(len(text) + 1) for start in range(max(end - degree, 0), end))
        return Counter((text[start:end], start * positional) for start, end in spans)

    def product(a, b):
        return sum(count * counts(b)[substring] for substring, count in counts(a).items())

    similarities = KERNELS["string"](degree, positional).matrix(code_points(TEXTS), code_points(TEXTS[:6]))

    expected = [[product(a, b) / (product(a, a) * product(b, b)) ** 0.5 for b in TEXTS[:6]] for a in TEXTS]
    assert similarities == pytest.approx(np.array(expected))
    if not positional:
        bags = CountVectorizer(analyzer="char", ngram_range=(1, degree)).fit_transform(TEXTS)
        assert similarities == pytest.approx(pairwise.cosine_similarity(bags, bags[:6]))


@pytest.mark.parametrize("name", ["chi-square", "intersection"])
def test_a_kernel_that_libsvm_lacks_gives_scikit_learns_model(tmp_path, name):
    parameters, _, oracle = NUMERIC[name]
    X, y = blobs(400, 2)
    X = np.maximum(X + 2, 0)
    flags = [f"--{key}={value}" for key, value in parameters.items()]
    data, model = write_csv(tmp_path / "train.csv", X[:300], y[:300]), tmp_path / "m.model"
    run("train", data, "--kernel", name, "-C", 2, *flags, "--scale", "none", "-o", model)

    scores = numbers(run("predict", model, write_csv(tmp_path / "new.csv", X[300:]), "--scores"), "score")

    gram = oracle(X, X[:300], **parameters)
    expected = SVC(C=2, kernel="precomputed").fit(gram[:300], y[:300]).decision_function(gram[300:])
    assert scores[:, 0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("route", ["exact", "landmarks"])
@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"linear", "string"}))
def test_a_kernel_tunes_its_own_parameters(tmp_path, name, route):
    X = np.random.default_rng(0).uniform(-1, 1, size=(200, 2))
    data = write_csv(tmp_path / "disc.csv", X, (np.hypot(*X.T) < 0.8).astype(int))
    few = ["--landmarks", 30] * (route == "landmarks")

    done = run("train", data, "--kernel", name, "--route", route, *few, "--folds", 2, "--no-model", "--json")

    assert done.json["cv_score"] > 0.8  # no straight line comes near
    tuned = {"C", *NUMERIC[name][0]} - ({"gamma"} if name == "polynomial" else set())
    assert all(len({trial[parameter] for trial in done.json["trials"]}) > 1 for parameter in tuned)
    assert any("Mercer" in warning for warning in warnings(done)) == (name == "sigmoid")


@pytest.mark.parametrize("name", ["chi-square", "intersection"])
@pytest.mark.parametrize("writer", [write_csv, write_libsvm])
def test_negative_features_are_scaled_away_or_refused(tmp_path, name, writer):
    train = ("train", writer(tmp_path / "data", *blobs(40, 2)), "--kernel", name, "-C", 1, "--no-model")

    assert run(*train, "--json").json["scaling"] == "range"
    for scale in ("none", "standard", "minmax"):
        refusal = run(*train, "--scale", scale, code=1).stderr
        assert "0 or more" in refusal and "--scale auto" in refusal


@pytest.mark.parametrize("aligned", [False, True])
def test_tuning_finds_whether_position_matters(tmp_path, aligned):
    random, lines = np.random.default_rng(0), ["sequence,label"]
    for label in [0, 1] * 60:
        letters = random.choice(list("ACGT"), 24)
        start = 4 + 10 * label if aligned else random.integers(19)
        letters[start : start + 6] = list("GATTAC" if aligned or label else "CCGCGG")
        lines.append(f"{''.join(letters)},{label}")
    (tmp_path / "dna.csv").write_text("\n".join(lines))

    summary = run("train", tmp_path / "dna.csv", "--kernel", "string", "--no-model", "--json").json

    assert summary["positional"] == aligned and summary["cv_score"] > 0.95


@pytest.mark.slow
def test_splice_junctions_reach_95_percent(svmcli, real_data):
    data = real_data / "csv" / "splice.data"

    summary = svmcli("train", data, "--target", 1, "--kernel", "string", "--no-model", "--json").json

    assert summary["positional"] and summary["cv_score"] >= 0.95
