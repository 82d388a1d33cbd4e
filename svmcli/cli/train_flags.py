"""The flags that say what to train, shared by `train` and `advise`."""

import pkgutil
from typing import Annotated, Any

import typer

from svmcli.cli.command import Cluster, Cost, Jobs, Threshold, by_label
from svmcli.core.errors import UsageError
from svmcli.core.options import C_from, Loss, Multiclass, Penalty, Scaling, TrainOptions, parse_size

Group = Annotated[
    str | None, typer.Option(metavar="COL", help="Keep rows that share a value together, as a patient's visits.")
]
Time = Annotated[str | None, typer.Option(metavar="COL", help="Hold out only rows later than those that are fitted.")]
Shuffle = Annotated[bool, typer.Option("--shuffle", help="Hold out rows at random, whatever the data suggests.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the folds and samples.")]
Validation = Annotated[
    str | None, typer.Option(metavar="FILE", help="Judge settings on this labelled file instead of on folds.")
]


def _values(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="X[,X...]", help=text)


def _member(text: str, table: str) -> Any:
    """A name from one of the tables, which are loaded only to complete it, so that --help stays quick."""
    return typer.Option(metavar="NAME", help=text, autocompletion=lambda: list(pkgutil.resolve_name(f"svmcli.{table}")))


def train_flags(
    task: Annotated[
        str, _member("classify, regress or outliers. auto tells classes from amounts.", "model.tasks:TASKS")
    ] = "auto",
    route: Annotated[
        str, _member("linear, exact, landmarks or neural. auto follows the course's rule.", "solvers:ROUTES")
    ] = "auto",
    kernel: Annotated[
        str | None,
        _member(
            "linear, gaussian (or rbf), laplace, polynomial, sigmoid, chi-square, intersection or string.",
            "model.kernels:KERNELS",
        ),
    ] = None,
    c: Annotated[
        str | None,
        _values("The cost of an error. One value fixes it, a list is searched. [default: tuned]", "-C", "-c"),
    ] = None,
    lambda_: Annotated[str | None, _values("1/C.", "--lambda")] = None,
    sigma: Annotated[str | None, _values("The kernel's width, after scaling. [default: tuned]")] = None,
    gamma: Annotated[str | None, _values("1 / (2 sigma^2), or another kernel's gamma.", "--gamma", "-g")] = None,
    degree: Annotated[str | None, _values("The polynomial's degree, or the string kernel's longest substring.")] = None,
    coef0: Annotated[str | None, _values("The constant in the polynomial and sigmoid kernels.")] = None,
    landmarks: Annotated[
        int | None, typer.Option(metavar="K", help="How many landmarks. [default: tuned; 1,000 with C and sigma given]")
    ] = None,
    loss: Annotated[
        Loss | None, typer.Option(help="hinge is the course's objective; squared is least squares.")
    ] = None,
    penalty: Annotated[Penalty, typer.Option(help="l1 sets most of a linear model's weights to 0.")] = "l2",
    nu: Annotated[
        float | None,
        typer.Option(metavar="X", help="The share of errors or outliers to allow, in place of C or epsilon."),
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(metavar="X", help="In regression, the error that costs nothing.")
    ] = None,
    tolerance: Annotated[float | None, typer.Option(metavar="X", help="The solver's stopping tolerance.")] = None,
    scale: Annotated[Scaling, typer.Option(help="How features are scaled. auto lets the search choose.")] = "auto",
    folds: Annotated[int | None, typer.Option(metavar="K", help="Folds of cross-validation. [default: 5]")] = None,
    shuffle: Shuffle = False,
    metric: Annotated[
        str | None,
        _member("What to tune for: a figure of `evaluate`, such as accuracy, f1, auc or mae.", "model.metrics:METRICS"),
    ] = None,
    cost: Cost = None,
    threshold: Threshold = None,
    class_weight: Annotated[
        list[str] | None, typer.Option(metavar="balanced|LABEL=W", help="Make a class's errors cost more. Repeatable.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The class of positive scores. [default: yes, or else the rarer]"),
    ] = None,
    multiclass: Annotated[
        Multiclass | None, typer.Option(help="How more than two classes are fitted. [default: by the solver]")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Calibrate probabilities even when nothing is tuned.")
    ] = False,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="End the search by then, and keep the best so far.")
    ] = None,
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For Gram matrices and caches, such as 2G. [default: a quarter]")
    ] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    seed: Seed = 0,
) -> TrainOptions:
    return TrainOptions(
        task=task,
        route=route,
        kernel=kernel,
        C=C_from(_numbers("-C", c), _numbers("--lambda", lambda_)),
        gamma=_numbers("--gamma", gamma),
        sigma=_numbers("--sigma", sigma),
        degree=_numbers("--degree", degree, int),
        coef0=_numbers("--coef0", coef0),
        landmarks=landmarks,
        loss=loss,
        penalty=penalty,
        nu=nu,
        epsilon=epsilon,
        tolerance=tolerance,
        scale=scale,
        folds=folds,
        shuffle=shuffle,
        metric=metric,
        cost=by_label("--cost", cost),
        threshold=threshold,
        class_weight="balanced" if class_weight == ["balanced"] else by_label("--class-weight", class_weight),
        positive=positive,
        multiclass=multiclass,
        probabilities=probabilities,
        time_limit=time_limit,
        memory=None if memory is None else parse_size(memory),
        jobs=jobs,
        cluster=cluster,
        seed=seed,
    )


def _numbers(flag: str, text: str | None, kind: type = float) -> tuple[Any, ...]:
    try:
        return () if text is None else tuple(kind(part) for part in text.split(","))
    except ValueError:
        raise UsageError(f"{flag} is {text!r}.", "Give a number, or several with commas, such as 1,2,4.") from None
