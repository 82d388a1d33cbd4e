"""Choosing between threads and a cluster."""

from __future__ import annotations

from contextlib import closing

from svmcli.core.errors import require_extra
from svmcli.core.workers import Workers


def open_workers(cluster: str | None) -> closing[Workers]:
    if not cluster:
        return closing(Workers())
    require_extra("dask", "--cluster", "distributed")
    from svmcli.core.dask import Cluster

    return closing(Cluster(cluster))
