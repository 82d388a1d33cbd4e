"""A column that names subjects, of several rows each."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.wording import quoted
from svmcli.features.association import association
from svmcli.io.table import spaced
from svmcli.validation.copies import merge_groups
from svmcli.validation.evidence import Evidence
from svmcli.validation.neighbours import errors, mates, share_nearer, some_rows
from svmcli.validation.splits import Folds, Group

LEAST_NEARER = 0.7  # of the rows, to another of their subject than to one of the next
MOST_SUSPECTS = 2  # each costs a search for neighbours
LEAST_PAIRS = 20
# A label is the subject's own if it varies within one by this share of how it does between two, or less.
MOST_WITHIN = 0.05
# Fewer values, or values of more rows, are subjects only if their rows are clearly alike.
LEAST_SUBJECTS, MOST_VISITS = 30, 20


def by_subject(plain: Folds, name: str, subjects: Array) -> Folds:
    noun = re.fullmatch(r"([a-z ]*[^\Wsxyh_])[\W_]id|(patient|subject)", spaced(name).lower())
    meaning = f"on new {noun[1] or noun[2]}s" if noun else f"on new values of {quoted(name)}"
    return Folds(Group(), meaning, f"--group {quoted(name)}", merge_groups(subjects, plain.groups))


def guess(evidence: Evidence, clock: str | None = None) -> Folds | None:
    """Rows are compared with those of the next value, which in a measurement would be just as like them."""
    sample, suspects = evidence.sample, []
    for name, codes in evidence.repeats.items():
        own = mates(codes)
        paired = np.flatnonzero(own != np.arange(len(own)))
        if name == clock or len(rows := paired[some_rows(len(paired))]) < LEAST_PAIRS:
            continue
        pairs = rows, own[rows], _of_next_value(codes)[rows]
        if (nearer := share_nearer(sample.X, evidence.features([name]), *pairs)) > LEAST_NEARER:
            suspects.append((nearer, name))
        sizes = np.unique(codes[paired], return_counts=True)[1]
        if (
            len(sizes) < LEAST_SUBJECTS
            or sizes.mean() > MOST_VISITS
            or name not in evidence.numbers | evidence.categories
        ):
            continue
        # A category may decide the label too, but its rows have nothing else in common, and come in uneven numbers.
        is_even = sizes.var() < sizes.mean() / 4 and len(paired) > 0.9 * len(codes)
        if (is_even or nearer > 0.5 + 1.5 / np.sqrt(len(rows))) and _is_own(sample.y, *pairs):
            reason = f"rows that share {quoted(name)} share their label"
        elif is_even and name in evidence.categories:
            reason = f"each value of {quoted(name)} has about {sizes.mean():.0f} rows, as subjects do"
        else:
            continue
        folds = replace(by_subject(evidence.plain, name, codes), reason=reason)
        return (
            evidence.doubted(folds, reason) if nearer > LEAST_NEARER or association(codes, sample.y).is_real else folds
        )
    for _, name in sorted(suspects, key=lambda suspect: -suspect[0])[:MOST_SUSPECTS]:
        folds = by_subject(evidence.plain, name, evidence.repeats[name])
        if evidence.leaks(folds, without=[name]):
            return evidence.doubted(folds, f"rows that share {quoted(name)} are alike")
    return None


def _of_next_value(codes: Array) -> Array:
    order = np.lexsort((some_rows(len(codes), len(codes)), codes))
    return np.asarray(order[(np.argsort(order) + np.bincount(codes)[codes]) % len(order)])


def _is_own(y: Array, rows: Array, same: Array, following: Array) -> bool:
    """Whether labels are equal within a value, and about as unlike in the next as in any other."""
    within, between, anywhere = (errors(y, rows, others).sum() for others in (same, following, np.roll(rows, 1)))
    return bool(
        within < MOST_WITHIN * between
        and between > anywhere / 2
        and np.count_nonzero(y[rows] != y[following]) >= LEAST_PAIRS
    )
