"""The column encoders. Each keeps the contract of `Column`."""

from typing import get_args

from svmcli.features.columns.base import Column, LeftOut, RawColumn
from svmcli.features.columns.categories import Boolean, Category
from svmcli.features.columns.dates import Date
from svmcli.features.columns.mixed import Mixed
from svmcli.features.columns.numbers import Number
from svmcli.features.columns.tags import Tags
from svmcli.features.columns.text import Characters, FreeText

AnyColumn = Number | Boolean | Category | Date | Mixed | Tags | FreeText | Characters
COLUMNS: tuple[type[AnyColumn], ...] = get_args(AnyColumn)

__all__ = [
    "COLUMNS",
    "AnyColumn",
    "Boolean",
    "Category",
    "Characters",
    "Column",
    "Date",
    "FreeText",
    "LeftOut",
    "Mixed",
    "Number",
    "RawColumn",
    "Tags",
]
