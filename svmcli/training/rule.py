"""The course's rule: from the number of features n and of examples m, and the options, to a plan."""

from __future__ import annotations

import math
from dataclasses import replace

from svmcli.core.errors import UsageError, require_extra
from svmcli.core.options import TrainOptions, check_choice, flag_of
from svmcli.features.scaler import LEARNED
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.model.kernels import KERNELS, STOCK_KERNELS, Gaussian, Kernel, Linear, Polynomial
from svmcli.model.metrics import metric_named
from svmcli.model.tasks import TASKS, Task
from svmcli.solvers import ROUTES
from svmcli.solvers.base import Plan, Size, Solver
from svmcli.solvers.kernel_svm import KernelSVM
from svmcli.solvers.linear import LinearSVM
from svmcli.solvers.losses import Squared
from svmcli.solvers.nystroem import Nystroem

MANY_FEATURES = 1_000
MANY_EXAMPLES = 50_000
# Past this, the matrix of an exact fit takes most of a gigabyte, and landmarks are about as accurate and far quicker.
MOST_EXACT_ROWS = 20_000
LEAST_ROWS_FOR_LANDMARKS = 3000  # on fewer, they save no time
AUTO = "auto"
_KERNEL_NAMES = KERNELS | STOCK_KERNELS


def rule(m: int, n: int) -> tuple[type[Solver], str]:
    """The route, and why. The first line that fits wins."""
    if n >= m:
        return LinearSVM, f"n = {n:,} is at least m = {m:,}: too few examples to fit a curved boundary, so no kernel."
    if n > MANY_FEATURES:
        return LinearSVM, f"n = {n:,} is above {MANY_FEATURES:,}: with so many features a kernel adds little."
    if m < MANY_EXAMPLES:
        return KernelSVM, (
            f"n = {n:,} is small and m = {m:,} is below {MANY_EXAMPLES:,}: "
            "enough examples for a curved boundary, and few enough to solve a kernel exactly."
        )
    return Nystroem, (
        f"n = {n:,} is small and m = {m:,} is large: an exact kernel would be slow, "
        "so add similarities to landmarks as features, then go linear."
    )


def possible_tasks(options: TrainOptions) -> list[Task]:
    """The task that was named or, under `auto`, those that the other options allow. The labels decide among them.

    Options that clash whatever the data holds are refused here, before any file is read.
    """
    check_choice("task", options.task, [AUTO, *TASKS])
    check_choice("route", options.route, [AUTO, *ROUTES])
    check_choice("kernel", options.kernel, _KERNEL_NAMES)
    named = [TASKS[options.task]] if options.task != AUTO else [task for task in TASKS.values() if task.is_supervised]
    tasks = [task for task in named if not _misfits(task, options)] or named
    make_plan(MANY_EXAMPLES // 2, 1, tasks[0], options)  # sizes in the middle case, which allows the most
    return tasks


def ranks_outliers(task: Task, options: TrainOptions) -> bool:
    """Naming any part of an SVM, but for nu, asks for the one-class SVM."""
    names_svm = replace(options, nu=None).names_model or any(map(options.given, ("route", "landmarks", "tolerance")))
    return not (task.is_supervised or names_svm)


def make_plan(
    m: int, n: int, task: Task, options: TrainOptions, weighted: bool = False, of_terms: bool = False
) -> Plan:
    """Rows `of_terms` are only words or sparse indices, where a Manhattan distance would tell little but length."""
    advised, reason = rule(m, n)
    kernel = named_kernel(options)
    route, cause = _route(advised, m, kernel, options)
    if route is not advised:
        reason = f"{cause} overrides the rule, which would pick {advised.route}: {reason.partition(':')[0]}."
    kernel = kernel or route.default_kernel
    usual = "hinge" if options.nu and task.is_supervised else "squared-hinge" if weighted else None
    loss = options.loss or (usual if usual in route.losses else None) or route.losses[0]
    multiclass = options.multiclass or ("one-vs-one" if route.library(task, loss) == "libsvm" else "one-vs-all")
    plan = Plan(task, route, kernel, loss, multiclass, reason, route.library(task, loss))
    _check_task(plan, options)
    _check_model(plan, options, weighted)
    if ranks_outliers(task, options) and not of_terms:
        reason = "Outliers are ranked first, and then cut at the share nu. For a one-class SVM, name a --kernel."
        return replace(plan, route=Nystroem, kernel=None, reason=reason, solver="numpy")
    return plan


def plan_for(data: TrainingData, statistics: Statistics, task: Task, options: TrainOptions) -> Plan:
    """The rule's model of this data, as far as the options leave it to the rule."""
    encoder = data.encoder
    of_terms = (
        all(column.is_text for column in encoder.used)
        if encoder.used
        else encoder.sparse_input and encoder.n > MANY_FEATURES
    )
    plan = make_plan(data.rows, encoder.n, task, options, data.weights is not None, of_terms)
    if plan.route.extra:
        require_extra(plan.route.extra[0], f"--route {plan.route.route}", plan.route.extra[1])
    return _in_good_time(plan, options, size_for(plan, data, statistics), data.weights is not None)


def size_for(plan: Plan, data: TrainingData, statistics: Statistics) -> Size:
    # With no kernel, the solver never sees the zeros.
    n = statistics.filled.sum() / data.rows if plan.kernel and plan.kernel.is_linear else data.encoder.n
    return Size(data.rows, float(n), len(plan.task.classes(data.labels.names) or ()))


def _in_good_time(plan: Plan, options: TrainOptions, size: Size, weighted: bool) -> Plan:
    """Landmarks, where the rule's exact fit would be slow or large. Working sets keep the hinge on classes quick."""
    # A model that the user has named gives way only to the user's own time limit.
    is_free = not options.names_model or (options.time_limit and not options.fixes_model)
    if not (is_free and options.route == AUTO and plan.route is KernelSVM and plan.task.is_supervised):
        return plan
    cost = plan.route.cost(size, options, plan.loss, plan.multiclass)
    is_slow = size.m > MOST_EXACT_ROWS and not (plan.task.has_classes and plan.loss == "hinge")
    is_late = size.m > LEAST_ROWS_FOR_LANDMARKS and cost.fit_seconds > (options.time_limit or math.inf) / 2
    is_large = plan.loss == Squared.name and cost.search_bytes > options.memory_budget
    if not (is_slow or is_late or is_large):
        return plan
    fault = "too slow or large for --time-limit and --memory" if options.time_limit else "slow or large"
    reason = f"An exact kernel on m = {size.m:,} rows would be {fault}, so landmarks stand in for them."
    return replace(make_plan(size.m, 1, plan.task, replace(options, route=Nystroem.route), weighted), reason=reason)


def named_kernel(options: TrainOptions) -> type[Kernel] | None:
    """The kernel that --kernel names, or that its parameters imply."""
    if options.kernel:
        return _KERNEL_NAMES[options.kernel]
    implied = Polynomial if options.degree or options.coef0 else Gaussian if options.gamma or options.sigma else None
    return implied if implied and (options.route == AUTO or ROUTES[options.route].takes(implied)) else None


def _route(
    advised: type[Solver], m: int, kernel: type[Kernel] | None, options: TrainOptions
) -> tuple[type[Solver], str]:
    """The route that the options lead to, and the option that does."""
    if options.route != AUTO:
        return ROUTES[options.route], f"--route {options.route}"
    if options.landmarks:
        return Nystroem, "--landmarks"
    if kernel and kernel.is_linear:
        return LinearSVM, f"--kernel {kernel.name}"
    if options.given("penalty"):
        return LinearSVM, flag_of("penalty")
    route, cause = advised, ""
    if kernel:
        route, cause = KernelSVM if m < MANY_EXAMPLES else Nystroem, f"The {kernel.name} kernel"
    if route is KernelSVM and options.loss not in (None, *route.losses):
        return Nystroem if kernel else LinearSVM, f"--loss {options.loss}"
    return route, cause


def _misfits(task: Task, options: TrainOptions) -> list[str]:
    misfits = [flag_of(name) for name in task.refuses if options.given(name)]
    if options.loss and options.loss not in task.losses:
        misfits.append(f"--loss {options.loss}")
    if options.metric:
        metric = metric_named("--metric", options.metric)
        if metric.of_classes != task.has_classes or (metric.needs_probabilities and not task.learns_classes):
            misfits.append(f"--metric {metric.name}")
    return misfits


def _check_task(plan: Plan, options: TrainOptions) -> None:
    task, misfits = plan.task, _misfits(plan.task, options)
    if not (task.is_supervised or plan.route.fits_one_class):
        misfits.append(f"--route {plan.route.route}")
    if misfits:
        raise UsageError(f"{misfits[0]} does not apply to --task {task.name}.", "Leave one of them out.")
    if options.nu == 1 and not task.is_supervised:
        raise UsageError("--nu is 1, which would make every row an outlier.", "Give their share, such as 0.05.")


def _check_model(plan: Plan, options: TrainOptions, weighted: bool) -> None:
    route, kernel, loss, task = plan.route, plan.kernel, plan.loss, plan.task
    if kernel and not route.takes(kernel):
        message = f"The {route.route} route cannot use the {kernel.name} kernel."
        raise UsageError(message, "Leave out --kernel or the option that picks the route.")
    takers = " or ".join(f"--route {name}" for name, other in ROUTES.items() if loss in other.losses)
    if loss not in route.losses:
        raise UsageError(
            f"The {route.route} route cannot minimise the {loss} loss.", f"Use {takers}, or leave out --loss."
        )
    for name in route.refuses:
        if options.given(name):
            raise UsageError(
                f"{flag_of(name)} does not apply to the {route.route} route.", "Leave it out, or change --route."
            )
    parameters = (kernel or Linear)().parameters()
    for name in ("gamma", "degree", "coef0"):
        if (options.given(name) or (name == "gamma" and options.sigma)) and name not in parameters:
            model = f"the {kernel.name} kernel" if kernel and not kernel.is_linear else f"the {route.route} route"
            raise UsageError(
                f"{flag_of(name)} does not apply to {model}.", "Leave it out, or name a --kernel that has it."
            )
    if kernel and options.sigma:
        kernel.gamma_of(options.sigma[0])  # refused by a kernel with no width
    for clash, message, hint in (
        (
            options.given("penalty") and loss == "hinge",
            "The L1 penalty needs a smooth loss.",
            "Use --loss squared-hinge or logistic.",
        ),
        (
            route is KernelSVM
            and loss != "hinge"
            and kernel
            and (not kernel.is_mercer or min(options.coef0 or [0]) < 0),
            f"With a kernel that is not a Mercer kernel, the exact {loss} loss has no minimum.",
            "Use --route landmarks, or the plain hinge with no --weight.",
        ),
        (
            options.nu and task.is_supervised and loss != "hinge",
            f"--nu does not apply to the {loss} loss of the {route.route} route.",
            "Use --route exact with no --loss, or give -C in place of --nu.",
        ),
        (
            options.nu and task.learns_classes and (options.C or options.class_weight),
            "--nu takes the place of C, and so of class weights too.",
            "Give --nu, or -C and --class-weight.",
        ),
        (
            loss == Squared.name and (options.epsilon is not None or plan.multiclass != "one-vs-all"),
            "The squared loss has no --epsilon, and fits all classes at once, each against the rest.",
            "Leave out that option, or use --loss squared-hinge.",
        ),
        (
            options.scale == LEARNED
            and (not task.is_supervised or (kernel and (kernel.needs_non_negative or kernel.reads_text))),
            "--scale learned needs labels to learn from, and a kernel that takes any numbers.",
            "Leave out --scale.",
        ),
        (options.nu and options.epsilon is not None, "--nu takes the place of --epsilon.", "Give only one of them."),
        (
            weighted and (loss == "hinge" or options.given("penalty") or not task.is_supervised),
            "The stock solvers cannot weight rows under the plain hinge, --nu, --penalty l1 or --task outliers.",
            "Leave out that option, or --weight.",
        ),
    ):
        if clash:
            raise UsageError(message, hint)
