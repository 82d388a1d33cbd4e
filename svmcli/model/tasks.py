"""The tasks."""

from svmcli.features.labels import Targets

TARGETS = {"classify": Targets.CLASSES, "regress": Targets.AMOUNTS, "outliers": Targets.OPTIONAL_CLASSES}
