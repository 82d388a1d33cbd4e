"""What the user asked to be trained, and the reading of its data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.read_options import ReadOptions
from svmcli.core.workers import Workers
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.labels import Targets
from svmcli.features.roles import read_groups
from svmcli.features.training_data import TrainingData, read_training
from svmcli.io.memory import cells_of
from svmcli.model.tasks import CLASSIFY, REGRESS, Task
from svmcli.training.rule import named_kernel, possible_tasks, ranks_outliers


@dataclass(frozen=True)
class Request:
    """`source` and `validation` are paths or data in memory; `y` holds the labels of the latter kind of source."""

    source: Any
    read: ReadOptions
    options: TrainOptions
    y: Any = None
    validation: Any = None
    sample_weight: Any = None  # arrays, in place of --weight and --group
    groups: Any = None

    def load(self, listener: Listener, workers: Workers | None = None) -> tuple[TrainingData, Task]:
        """Under `--task auto`, an option for classes settles the task. Otherwise the labels do."""
        tasks, kernel = possible_tasks(self.options), named_kernel(self.options)
        is_settled = self.options.given("task") or all(task.has_classes for task in tasks)
        targets, sequence = tasks[0].targets if is_settled else Targets.AUTO, bool(kernel and kernel.reads_text)
        reading: dict[str, Any] = {
            "targets": targets,
            "sequence": sequence,
            "marks_unseen": ranks_outliers(tasks[0], self.options),
        }
        data = read_training(self.source, self.read, listener, y=self.y, workers=workers, **reading)
        data = self._with_arrays(data, listener)
        return data, tasks[0] if is_settled else CLASSIFY if data.labels.names else REGRESS

    def _with_arrays(self, data: TrainingData, listener: Listener) -> TrainingData:
        if self.sample_weight is not None:
            if self.read.weight:
                raise UsageError("weight and sample_weight set the same thing.", "Give only one of them.")
            weights = np.array(_one_a_row("sample_weight", self.sample_weight, data.rows), np.float64)
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise SvmcliError("sample_weight must hold weights of zero or more, and not all zero.")
            data = replace(data, weights=weights)
        if self.groups is not None:
            if self.read.group:
                raise UsageError("group and groups set the same thing.", "Give only one of them.")
            cells = cells_of(_one_a_row("groups", self.groups, data.rows), True)
            parser = CellParser(data.name, "row", ".", self.read, Findings(listener))
            data = replace(data, groups=read_groups(cells, parser))
        return data


def _one_a_row(name: str, values: Any, rows: int) -> Any:
    if (values := np.asarray(values)).shape != (rows,):
        raise SvmcliError(
            f"{name} has the shape {values.shape}, and the data has {rows:,} labelled rows.",
            hint="Give one value for each of them, and leave out any row that has no label.",
        )
    return values
