"""What the user asked to be trained, and the reading of its data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.read_options import ReadOptions
from svmcli.features.labels import Targets
from svmcli.features.training_data import TrainingData, read_training
from svmcli.model.tasks import CLASSIFY, REGRESS, Task
from svmcli.training.plan import named_kernel, possible_tasks


@dataclass(frozen=True)
class Request:
    """`source` and `validation` are paths or data in memory; `y` holds the labels of the latter kind of source."""

    source: Any
    read: ReadOptions
    options: TrainOptions
    y: Any = None
    validation: Any = None

    def load(self, listener: Listener) -> tuple[TrainingData, Task]:
        """Under `--task auto`, an option for classes settles the task. Otherwise the labels do."""
        tasks, kernel = possible_tasks(self.options), named_kernel(self.options)
        is_settled = self.options.given("task") or all(task.has_classes for task in tasks)
        targets, sequence = tasks[0].targets if is_settled else Targets.AUTO, bool(kernel and kernel.reads_text)
        data = read_training(self.source, self.read, listener, targets=targets, y=self.y, sequence=sequence)
        return data, tasks[0] if is_settled else CLASSIFY if data.labels.names else REGRESS
