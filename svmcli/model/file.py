"""The model file: `model.json`, which is the fields of `Model`, and an `.npy` member for each array among them.

The fields' types are the whole declaration. A new field needs a default, so that earlier files still open.
"""

from __future__ import annotations

import io
import json
import math
import os
import zipfile
from dataclasses import fields, replace
from typing import IO, Any, get_type_hints

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.features.encoder import Encoder
from svmcli.io.files import atomic_output, open_input
from svmcli.model import migrations
from svmcli.model.archive import ZIP_MARK, from_npy, pack, to_npy, unpack
from svmcli.model.check import check_model
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import KERNELS
from svmcli.model.model import Model
from svmcli.model.terms import TERMS, Term

FORMAT, VERSION = "svmcli model", 3
MOST_BYTES = 2**31
_RETRAIN = "Restore the file from a copy, or train the model again."


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, bytes] = {}
    description = {name: _name_arrays(part, name, arrays) for name, part in _take_apart(model).items()}
    size = sum(map(len, arrays.values()))
    if size > 0.99 * MOST_BYTES:
        raise SvmcliError(
            f"The model would take {size / 2**30:.1f} GB, and the limit is {MOST_BYTES // 2**30} GB.",
            hint="Use --route landmarks, or fewer classes or features.",
        )
    text = json.dumps({"format": FORMAT, "version": VERSION} | description, indent=1, allow_nan=False)
    with atomic_output(os.fspath(path)) as stream:
        stream.write(pack({"model.json": text.encode()} | arrays))


def load_model(path: str | os.PathLike[str]) -> Model:
    with open_input(os.fspath(path)) as stream:
        return read_model(stream.read(len(ZIP_MARK)), stream, os.fspath(path))


def read_model(start: bytes, rest: IO[bytes], name: str) -> Model:
    """`start` is what has been read of the file to tell its kind."""
    if not start.startswith(ZIP_MARK):
        raise SvmcliError(
            f"{name} is {'not a model file' if start else 'empty'}.",
            hint="Give the model first and the data second, as in: svmcli predict MODEL DATA",
        )
    content = io.BytesIO()
    content.write(start)
    while piece := rest.read(2**24):
        content.write(piece)
        if content.tell() > MOST_BYTES:
            raise SvmcliError(f"{name} is larger than a model can be ({MOST_BYTES // 2**30} GB).", _RETRAIN)
    try:
        model = _put_together(*_open(content, name))
        check_model(model)
    except SvmcliError:
        raise
    except Exception as error:  # any bytes may be here, and zipfile, json and numpy fail in many ways
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        if isinstance(error, zipfile.BadZipFile):
            cause = "it is cut short" if "not a zip" in cause else f"its checksum fails: {cause}"
        raise SvmcliError(f"{name} is a damaged model file: {cause[:200].rstrip('.')}.", _RETRAIN) from None
    return model


def _open(content: io.BytesIO, name: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    size = content.tell()
    with zipfile.ZipFile(content) as archive:
        if "model.json" not in archive.namelist():
            raise SvmcliError(f"{name} is a zip file, but not a model.", "Give a file that `svmcli train` wrote.")
        members = unpack(archive, size)
    description = json.loads(members.pop("model.json"), parse_float=_finite, parse_constant=_finite)
    if description["format"] != FORMAT:
        raise ValueError("it does not name the format")
    if description["version"] not in range(1, VERSION + 1):
        raise SvmcliError(
            f"{name} has format version {description['version']!r:.20}, and this svmcli reads up to {VERSION}.",
            hint="Upgrade svmcli.",
        )
    for migrate in migrations.STEPS[description["version"] - 1 :]:
        migrate(description, members)
    return description, members


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"it holds the number {text}")
    return number


def _take_apart(model: Model) -> dict[str, Any]:
    """Plain values, with each array as its `.npy` bytes."""

    def stored(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            return to_npy(value)
        return {"data": value.data, "indices": value.indices, "indptr": value.indptr, "width": value.shape[1]}

    parts = {field.name: getattr(model, field.name) for field in fields(model)}
    description: dict[str, Any] = msgspec.to_builtins(parts, builtin_types=[bytes], enc_hook=stored)
    for term, fields_of in zip(model.function.terms, description["function"]["terms"], strict=True):
        fields_of["term"] = term.name
        if kernel := getattr(term, "kernel", None):
            fields_of["kernel"] = {"name": kernel.name, **kernel.parameters()}
    return description


def _name_arrays(value: Any, path: str, arrays: dict[str, bytes]) -> Any:
    """Move each array into `arrays`, and leave its name in its place."""
    if isinstance(value, bytes):
        arrays[f"{path}.npy"] = value
        return f"{path}.npy"
    if isinstance(value, dict):
        return {key: _name_arrays(item, f"{path}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_name_arrays(item, f"{path}/{place}", arrays) for place, item in enumerate(value)]
    return value


def _put_together(description: dict[str, Any], members: dict[str, bytes]) -> Model:
    def array(_: type, name: str) -> Array:
        found = from_npy(members[name])
        if not np.isfinite(found).all():
            raise ValueError(f"{name} holds a value that is not a number")
        return found

    def convert(value: Any, kind: Any) -> Any:
        return msgspec.convert(value, kind, dec_hook=array)

    def term_of(stored: dict[str, Any]) -> Term:
        """The types cannot say which kernel it has, or whether its centres are sparse."""
        own = {}
        if kernel := stored.get("kernel"):
            own["kernel"] = convert(kernel, KERNELS[kernel["name"]])
        if "centres" in stored and isinstance(centres := stored["centres"], dict):
            own["centres"] = _sparse(centres.pop("width", encoder.width), **convert(centres, dict[str, Array]))
        elif "centres" in stored:
            own["centres"] = convert(centres, Array)
        term: Term = replace(convert(stored, TERMS[stored["term"]]), **own)
        return term

    encoder, terms = convert(description["encoder"], Encoder), description["function"]["terms"]
    function = convert(description["function"] | {"terms": []}, DecisionFunction)
    parts: dict[str, Any] = {"encoder": encoder, "function": replace(function, terms=tuple(map(term_of, terms)))}
    kinds = get_type_hints(Model)
    others = (name for name in kinds if name in description and name not in parts)
    return Model(**parts, **{name: convert(description[name], kinds[name]) for name in others})


def _sparse(width: int, data: Array, indices: Array, indptr: Array) -> Matrix:
    from scipy import sparse

    # scipy's compiled loops trust these, so they are checked before it sees them.
    sound = indices.dtype.kind == indptr.dtype.kind == "i" and indptr[0] == 0 and (np.diff(indptr) >= 0).all()
    if not (sound and indptr[-1] == len(indices) and ((indices >= 0) & (indices < width)).all()):
        raise ValueError("its support vectors' indices are out of range")
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, width), copy=True)
