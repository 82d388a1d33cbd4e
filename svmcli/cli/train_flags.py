"""The flags that say what to train, shared by `train` and `advise`."""

from typing import Annotated, Any, Literal

import typer

from svmcli.cli.command import Cluster, Jobs
from svmcli.core import options as choices
from svmcli.core.errors import UsageError
from svmcli.core.options import TrainOptions, check_sigma, one_of_two, parse_size

Validation = Annotated[
    str | None, typer.Option(metavar="FILE", help="Judge settings on this labelled file instead of on folds.")
]


def _values(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="X[,X...]", help=text)


def train_flags(
    task: Annotated[choices.Task, typer.Option(help="What to learn.")] = "classify",
    route: Annotated[choices.Route, typer.Option(help="The kind of model. auto follows the course's rule.")] = "auto",
    kernel: Annotated[choices.KernelName | None, typer.Option(help="The similarity between rows.")] = None,
    cost: Annotated[
        str | None,
        _values("The cost of an error. One value fixes it, a list is searched. [default: tuned]", "-C", "-c"),
    ] = None,
    lambda_: Annotated[str | None, _values("1/C.", "--lambda")] = None,
    sigma: Annotated[str | None, _values("The Gaussian's width, after scaling. [default: tuned]")] = None,
    gamma: Annotated[str | None, _values("1 / (2 sigma^2), or another kernel's gamma.", "--gamma", "-g")] = None,
    degree: Annotated[str | None, _values("The polynomial's degree, or the string kernel's longest substring.")] = None,
    coef0: Annotated[str | None, _values("The constant in the polynomial and sigmoid kernels.")] = None,
    landmarks: Annotated[int | None, typer.Option(metavar="K", help="How many landmarks. [default: tuned]")] = None,
    loss: Annotated[choices.Loss | None, typer.Option(help="hinge is the course's objective exactly.")] = None,
    penalty: Annotated[choices.Penalty, typer.Option(help="l1 sets most of a linear model's weights to 0.")] = "l2",
    nu: Annotated[
        float | None,
        typer.Option(metavar="X", help="The share of errors or outliers to allow, in place of C or epsilon."),
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(metavar="X", help="In regression, the error that costs nothing.")
    ] = None,
    tolerance: Annotated[float | None, typer.Option(metavar="X", help="The solver's stopping tolerance.")] = None,
    scale: Annotated[choices.Scaling, typer.Option(help="How features are scaled.")] = "auto",
    folds: Annotated[int | None, typer.Option(metavar="K", help="Folds of cross-validation. [default: 5]")] = None,
    metric: Annotated[choices.Metric | None, typer.Option(help="How settings are judged.")] = None,
    class_weight: Annotated[
        list[str] | None, typer.Option(metavar="balanced|LABEL=W", help="Make a class's errors cost more. Repeatable.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The class that a positive score means.")
    ] = None,
    multiclass: Annotated[choices.Multiclass | None, typer.Option(help="[default: the solver's own]")] = None,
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
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the folds and samples.")] = 0,
) -> TrainOptions:
    options = TrainOptions(
        task=task,
        route=route,
        kernel=kernel,
        C=one_of_two("-C", _numbers("-C", cost), "--lambda", _numbers("--lambda", lambda_)),
        gamma=one_of_two("--gamma", _numbers("--gamma", gamma), "--sigma", _numbers("--sigma", sigma)),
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
        metric=metric,
        class_weight=_class_weights(class_weight or []),
        positive=positive,
        multiclass=multiclass,
        probabilities=probabilities,
        time_limit=time_limit,
        memory=None if memory is None else parse_size(memory),
        jobs=jobs,
        cluster=cluster,
        seed=seed,
    )
    if sigma:
        check_sigma(options)
    return options


def _numbers(flag: str, text: str | None, kind: type = float) -> tuple[Any, ...]:
    try:
        return () if text is None else tuple(kind(part) for part in text.split(","))
    except ValueError:
        raise UsageError(f"{flag} is {text!r}.", "Give a number, or several with commas, such as 1,2,4.") from None


def _class_weights(texts: list[str]) -> Literal["balanced"] | dict[str, float] | None:
    if texts == ["balanced"]:
        return "balanced"
    weights = {}
    for text in texts:
        try:
            label, weight = text.rsplit("=", 1)  # a label such as <=50K has its own equals sign
            weights[label] = float(weight)
        except ValueError:
            raise UsageError(f"--class-weight is {text!r}.", "Give `balanced` alone, or LABEL=WEIGHT.") from None
    return weights or None
