"""Plain `advise`: the rule, the table of losses, and the command to paste."""

import pytest
from harness import run, shell

EXACT, LARGE, WIDE = (5000, 20), (80_000, 20), (100, 5000)


@pytest.mark.parametrize(
    ("m", "n", "expected"),
    [
        (500, 500, ("linear", "liblinear", "linear")),
        (501, 500, ("exact", "libsvm", "gaussian")),
        (49_999, 1000, ("exact", "libsvm", "gaussian")),
        (49_999, 1001, ("linear", "liblinear", "linear")),
        (50_000, 1000, ("landmarks", "liblinear", "gaussian")),
        (10**9, 1001, ("linear", "liblinear", "linear")),
    ],
)
def test_the_rule_on_both_sides_of_each_boundary(m, n, expected):
    advice = run("advise", "--examples", m, "--features", n, "--json").json
    assert (advice["route"], advice["solver"], advice["kernel"]) == expected
    assert (advice["examples"], advice["features"]) == (m, n)
    assert f"n = {n:,}" in advice["reason"]


@pytest.mark.parametrize(
    ("sizes", "options", "route", "solver"),
    [
        (EXACT, {"route": "linear", "loss": "hinge"}, "linear", "libsvm"),
        (EXACT, {"route": "linear", "loss": "squared-hinge"}, "linear", "liblinear"),
        (EXACT, {"route": "linear", "loss": "logistic"}, "linear", "liblinear"),
        (EXACT, {"route": "landmarks", "loss": "squared-hinge"}, "landmarks", "liblinear"),
        (EXACT, {"route": "landmarks", "loss": "logistic"}, "landmarks", "liblinear"),
        (EXACT, {"loss": "hinge"}, "exact", "libsvm"),
        (EXACT, {"loss": "squared-hinge"}, "exact", "libsvm"),
        (EXACT, {"loss": "logistic"}, "linear", "liblinear"),
        (EXACT, {"loss": "logistic", "kernel": "gaussian"}, "landmarks", "liblinear"),
        (EXACT, {"kernel": "linear"}, "linear", "liblinear"),
        (WIDE, {"loss": "hinge"}, "linear", "libsvm"),
        (WIDE, {"kernel": "rbf"}, "exact", "libsvm"),
        (LARGE, {"kernel": "polynomial"}, "landmarks", "liblinear"),
        (LARGE, {"route": "exact"}, "exact", "libsvm"),
    ],
)
def test_losses_and_kernels_pick_their_routes(sizes, options, route, solver):
    flags = [f"--{name}={value}" for name, value in options.items()]
    advice = run("advise", "--examples", sizes[0], "--features", sizes[1], *flags, "--json").json
    assert (advice["route"], advice["solver"]) == (route, solver)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--examples 80000 --features 20 --loss hinge", "--route exact"),
        ("--examples 500 --features 20 --route exact --loss logistic", "--route linear"),
        ("--examples 500", "--features"),
        ("--examples 0 --features 3", "from 1"),
        ("--examples 500 --features 20 --diagnose", "need DATA"),
        ("absent.csv --diagnose --plot curves.pdf", ".png or .svg"),
        ("absent.csv --compare --sigma 1", "--sigma"),
    ],
)
def test_bad_usage_names_the_way_out(arguments, named):
    assert named in run("advise", *arguments.split(), code=2).stderr


def test_each_finding_is_said_once_and_nothing_is_written(svmcli, samples, tmp_path):
    done = svmcli("advise", samples / "penguins.csv", "--target", "species")
    assert "m = 258 examples" in done.stdout
    assert "Adelie (114), Chinstrap (51), Gentoo (93)" in done.stdout
    assert "Scales are far apart" in done.stdout
    assert (done.stdout + done.stderr).count("'body_mass_g' has 2 missing cells") == 1
    assert "read as CSV" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_pasted_command_runs_whatever_the_names(svmcli, tmp_path):
    name, target, ignored = "-it's $(my) data*.csv", "is `it`; $HOME?", "100%\ttab\\n"
    rows = [f"{i % 7},{i % 5},{'<=50K' if i % 7 < 3 else '-1'},{i % 3}" for i in range(40)]
    (tmp_path / name).write_text("\n".join([f'a,b,{target},"{ignored}"', *rows]) + "\n")
    flags = ["--target", target, "--ignore", ignored, "--positive", "-1", "--class-weight", "<=50K=2", "--lambda", "4"]
    command = svmcli("advise", *flags, "--sigma", "2", "--header", "--", name).stdout.splitlines()[-1]

    trained = shell(f"{command} --json", tmp_path).json

    assert (trained["features"], trained["C"], trained["sigma"]) == (2, 0.25, 2)
    assert (trained["classes"], trained["positive"], trained["class_weights"]) == (["-1", "<=50K"], "-1", [1, 2])
