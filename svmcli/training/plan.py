"""The course's rule: from the number of features n and of examples m to a plan."""

from __future__ import annotations

from dataclasses import dataclass

from svmcli.core.errors import UsageError
from svmcli.core.options import TrainOptions
from svmcli.model.kernels import KERNELS

MANY_FEATURES = 1_000
MANY_EXAMPLES = 50_000


@dataclass(frozen=True)
class Plan:
    route: str
    solver: str
    kernel: str | None
    loss: str
    multiclass: str
    reason: str


def rule(m: int, n: int) -> tuple[str, str]:
    """The route, and why. The first line that fits wins."""
    if n >= m:
        return "linear", f"n = {n:,} is at least m = {m:,}: too few examples to fit a curved boundary, so no kernel."
    if n > MANY_FEATURES:
        return "linear", f"n = {n:,} is above {MANY_FEATURES:,}: with so many features a kernel adds little."
    if m < MANY_EXAMPLES:
        return "exact", (
            f"n = {n:,} is small and m = {m:,} is below {MANY_EXAMPLES:,}: "
            "enough examples for a curved boundary, and few enough to solve a Gaussian kernel exactly."
        )
    return "landmarks", (
        f"n = {n:,} is small and m = {m:,} is large: an exact kernel would be slow, "
        "so add similarities to landmarks as features, then go linear."
    )


def make_plan(m: int, n: int, options: TrainOptions) -> Plan:
    advised, reason = rule(m, n)
    kernel = _named_kernel(options)
    route, cause = _route(advised, m, kernel, options)
    if route != advised:
        reason = f"{cause} overrides the rule, which would pick {advised}: {reason.partition(':')[0]}."
    elif route != "linear" and kernel not in (None, "gaussian"):
        reason = reason.replace("a Gaussian kernel", "a kernel")
    kernel = kernel or {"linear": "linear", "neural": None}.get(route, "gaussian")
    by_libsvm = route == "exact" or (options.nu is not None and options.task != "outliers")
    loss = options.loss or ("logistic" if route == "neural" else "hinge" if by_libsvm else "squared-hinge")
    _check(route, kernel, loss, options)
    solver = "scikit-learn" if route == "neural" else "libsvm" if loss == "hinge" else "liblinear"
    multiclass = options.multiclass or ("one-vs-one" if solver == "libsvm" else "one-vs-all")
    return Plan(route, solver, kernel, loss, multiclass, reason)


def check_options(options: TrainOptions) -> None:
    """Refuse, before any file is read, options that clash whatever the data's size."""
    make_plan(MANY_EXAMPLES // 2, 1, options)  # sizes in the middle case, which allows the most


def _named_kernel(options: TrainOptions) -> str | None:
    if options.kernel or options.route in ("linear", "neural"):
        return "gaussian" if options.kernel == "rbf" else options.kernel
    if options.degree or options.coef0:
        return "polynomial"
    return "gaussian" if options.gamma else None


def _route(advised: str, m: int, kernel: str | None, options: TrainOptions) -> tuple[str, str]:
    """The route that the options lead to, and the option that does."""
    if options.route != "auto":
        return options.route, f"--route {options.route}"
    if options.landmarks:
        return "landmarks", "--landmarks"
    if kernel == "linear":
        return "linear", "--kernel linear"
    if options.penalty == "l1":
        return "linear", "--penalty l1"
    route, cause = advised, ""
    if kernel:
        route, cause = "exact" if m < MANY_EXAMPLES else "landmarks", f"The {kernel} kernel"
    if route == "exact" and options.loss in ("squared-hinge", "logistic"):
        return "linear" if options.loss == "logistic" and not kernel else "landmarks", f"--loss {options.loss}"
    return route, cause


def _check(route: str, kernel: str | None, loss: str, options: TrainOptions) -> None:
    parameters = KERNELS[kernel or "linear"]().parameters()
    model = f"the {kernel} kernel" if kernel not in (None, "linear") else f"the {route} route"
    classifying_by_nu = options.nu is not None and options.task == "classify"
    for clash, message, hint in (
        (
            (route == "linear" and kernel != "linear")
            or (route == "neural" and kernel)
            or (route == "landmarks" and kernel == "linear"),
            f"The {route} route cannot use the {kernel} kernel.",
            "Leave out --kernel or the option that picks the route.",
        ),
        (
            route == "landmarks" and loss == "hinge",
            f"The landmark route cannot {'use --nu' if options.nu else 'minimise the plain hinge loss'}.",
            "Use --route exact, or the squared hinge loss with -C.",
        ),
        (
            route == "exact" and loss != "hinge",
            f"The exact route cannot minimise the {loss} loss.",
            "Use --route landmarks or --route linear, or leave out --loss.",
        ),
        (
            route == "neural" and (loss != "logistic" or options.multiclass or options.nu or options.epsilon),
            "The network has its own loss, with one output for each class.",
            "Leave out --loss, --multiclass, --nu and --epsilon.",
        ),
        (
            options.penalty == "l1" and (route != "linear" or loss == "hinge"),
            "The L1 penalty needs the linear route with a smooth loss.",
            "Use --route linear with --loss squared-hinge or logistic.",
        ),
        (
            options.landmarks and route != "landmarks",
            f"--landmarks does not apply to the {route} route.",
            "Leave it out, or use --route landmarks.",
        ),
        (
            options.nu and options.task != "outliers" and loss != "hinge",
            f"--nu does not apply to the {loss} loss.",
            "Leave out --loss.",
        ),
        (
            classifying_by_nu and (options.C or options.class_weight),
            "--nu takes the place of C, and so of class weights too.",
            "Give --nu, or -C and --class-weight.",
        ),
        (
            options.nu and options.epsilon is not None,
            "--nu takes the place of --epsilon.",
            "Give only one of them.",
        ),
        *(
            (
                getattr(options, name) and name not in parameters,
                f"{flag} does not apply to {model}.",
                "Leave it out, or name a --kernel that has it.",
            )
            for name, flag in (("gamma", "--sigma or --gamma"), ("degree", "--degree"), ("coef0", "--coef0"))
        ),
    ):
        if clash:
            raise UsageError(message, hint)
