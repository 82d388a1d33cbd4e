"""From a request to rows and folds: all that the candidates share, whatever their model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Dataset, join
from svmcli.core.errors import SvmcliError
from svmcli.core.examples import Examples
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import stratified_sample
from svmcli.core.wording import listed
from svmcli.core.workers import Workers
from svmcli.features.new_data import read_new
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.io.formats.mat import validation_variables
from svmcli.model.tasks import Task
from svmcli.training import memory
from svmcli.training.request import Request
from svmcli.training.rule import plan_for
from svmcli.validation.cross_validation import Validation
from svmcli.validation.folds import Folds, choose_folds
from svmcli.validation.scoring import Scoring
from svmcli.validation.splits import File


@dataclass(frozen=True)
class TrainingSet:
    data: TrainingData
    statistics: Statistics
    task: Task
    rows: Examples  # encoded, and not scaled
    validation: Validation
    normal: int | None  # for outliers: the label in the file that marks an ordinary row

    @property
    def can_be_judged(self) -> bool:
        """An outlier can be held out only if there are two."""
        return self.task.is_supervised or int(np.count_nonzero(self.rows.sample.y == 0)) >= 2

    def under(self, folds: Folds) -> TrainingSet:
        validation = replace(self.validation, folds=folds)
        rows = replace(self.rows, sample=validation.for_fitting(slice(len(self.rows.sample))), memo={})
        return replace(self, rows=rows, validation=validation)


def prepare(
    request: Request, data: TrainingData, task: Task, workers: Workers, listener: Listener, most_rows: int | None = None
) -> TrainingSet:
    """With `most_rows`, only a sample is studied, and no model of all the rows will be fitted."""
    options, statistics, is_study = request.options, data.statistics(), most_rows is not None
    plan = plan_for(data, statistics, task, options)
    if most_rows is None:
        for_cells = not options.landmarks and not replace(options, scale="auto").names_model
        most_rows = memory.rows_held(data, plan, statistics, options, for_cells)
        memory.check_memory(data, plan, statistics, options)
    chosen = stratified_sample(data.y, most_rows, options.seed) if data.rows > most_rows else slice(None)
    sample = data.load() if isinstance(chosen, slice) else data.take(np.bincount(chosen, minlength=data.rows) > 0)
    positive, normal = _positive(data, task, options), None
    if not task.is_supervised:
        normal, positive = _normal_class(data, task, positive), 1
        sample = replace(sample, y=(sample.y == (normal or 0)).astype(np.intp))
    if request.validation is None:
        folds = choose_folds(data, sample, chosen, request.read, options.shuffle)
        judged = _without_zero_weights(sample)
    else:
        folds = Folds(File(len(sample)), "on rows like the validation file's", "--validation")
        judged = join([_without_zero_weights(sample), _validation(request, data, task, normal, listener)])
    scoring = Scoring.choose(data, task, positive, options, folds.splitter.is_ordered)
    validation = Validation(judged, folds, scoring, options.folds, options.seed, workers)
    rows = Examples(sample, len(sample), None, workers)
    if len(sample) < data.rows and not is_study:
        fits = memory.share_held(data, plan, statistics, options) == 1
        rows = Examples(sample, data.rows, data.blocks, workers, data.readers(), fits)
    prepared = TrainingSet(data, statistics, task, rows, validation, normal).under(folds)
    compares = options.metric or validation.is_declared or max(len(options.gamma), len(options.sigma)) > 1
    if compares and not prepared.can_be_judged:
        raise SvmcliError(
            f"Settings cannot be compared, because {data.name} has fewer than two rows labelled as outliers.",
            hint="Name the label column with --target, or leave out --folds, --metric, --validation and lists.",
        )
    return prepared


def _positive(data: TrainingData, task: Task, options: TrainOptions) -> int | None:
    names = data.labels.names
    if options.positive is None:
        return data.labels.positive(data.y, data.weights) if len(names) == 2 and task.is_supervised else None
    if not names:
        raise SvmcliError(
            f"--positive names a label, but no label column of {data.name} was named.", "Name it with --target."
        )
    if len(names) != 2 and task.is_supervised:
        raise SvmcliError(f"--positive needs two classes, and {data.name} has {len(names)}.", "Leave it out.")
    return data.labels.index(options.positive)


def _without_zero_weights(sample: Dataset) -> Dataset:
    """The solvers divide by a weight."""
    if sample.weights is None:
        return sample
    return replace(sample, weights=np.maximum(sample.weights, 1e-9 * sample.weights.mean()))


def _validation(request: Request, data: TrainingData, task: Task, normal: int | None, listener: Listener) -> Dataset:
    source, y = request.validation if isinstance(request.validation, tuple) else (request.validation, None)
    read = replace(request.read, variables=validation_variables(source) or request.read.variables)
    targets = task.targets
    blocks = read_new(source, data.encoder, data.labels, read, listener, targets=targets, labelled=True, y=y)
    rows = join([Dataset(block.X, block.y, block.weights) for block in blocks if block.y is not None])
    if data.weights is not None:
        rows = replace(rows, weights=rows.row_weights)
    if not (names := task.classes(data.labels.names)):
        return rows
    # No setting can get a class right that training never saw.
    rows = rows.take(np.flatnonzero(rows.y >= 0)) if task.is_supervised else replace(rows, y=1 * (rows.y == normal))
    absent = [name for number, name in enumerate(names) if not (rows.y == number).any()]
    if len(names) - len(absent) < 2:
        raise SvmcliError(
            f"The validation data lacks {listed(absent)}, and fewer than two classes cannot judge a model.",
            hint="Give --validation rows of every class, or leave it out to use folds.",
        )
    if absent:
        listener.warn(f"The validation data lacks {listed(absent)}, so the score and probabilities neglect them.")
    return rows


def _normal_class(data: TrainingData, task: Task, named: int | None) -> int | None:
    """The class that --positive names; else 1, as LIBSVM has it, where labels are -1 and 1; else the commonest."""
    names = [name.lstrip("+") for name in data.labels.names]
    if named is not None or not names:
        return named
    return 1 if tuple(names) == task.fixed_classes else int(np.bincount(data.y).argmax())
