"""The model file: an uncompressed zip of `model.json` and `.npy` arrays. Loading it runs no code."""

from __future__ import annotations

import io
import json
import os
import zipfile
from dataclasses import asdict
from typing import IO, Any

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse
from svmcli.core.errors import SvmcliError
from svmcli.features.encoder import Encoder
from svmcli.features.labels import Labels
from svmcli.features.scaler import Scaler
from svmcli.io.files import atomic_output, open_input
from svmcli.model.calibration import Calibration
from svmcli.model.check import check_model
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import KERNELS
from svmcli.model.model import Model, Summary

FORMAT, VERSION = "svmcli model", 1
ZIP_MARK = b"PK\x03\x04"
MOST_BYTES = 2**31
_RETRAIN = "Restore the file from a copy, or train the model again."


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    description, arrays = _take_apart(model)
    size = sum(array.nbytes for array in arrays.values())
    if size > 0.99 * MOST_BYTES:
        raise SvmcliError(
            f"The model would take {size / 2**30:.1f} GB, and the limit is {MOST_BYTES // 2**30} GB.",
            hint="Use --route landmarks, or fewer classes or features.",
        )
    # Built in memory, because zipfile writes other bytes when it cannot seek, as in a pipe.
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models are equal files.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(description, indent=1, allow_nan=False))
        for name, array in sorted(arrays.items()):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)
    with atomic_output(os.fspath(path)) as stream:
        stream.write(packed.getbuffer())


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
        if content.write(piece) and content.tell() > MOST_BYTES:
            raise SvmcliError(f"{name} is larger than a model can be ({MOST_BYTES // 2**30} GB).", _RETRAIN)
    try:
        model = _put_together(*_unpack(content, name))
        check_model(model)
    except SvmcliError:
        raise
    except Exception as error:  # any bytes may be here, and zipfile, json and numpy fail in many ways
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        if isinstance(error, zipfile.BadZipFile):
            cause = "it is cut short" if "not a zip" in cause else f"its checksum fails: {cause}"
        raise SvmcliError(f"{name} is a damaged model file: {cause[:200].rstrip('.')}.", _RETRAIN) from None
    return model


def _unpack(content: io.BytesIO, name: str) -> tuple[dict[str, Any], dict[str, Array]]:
    size = content.tell()
    with zipfile.ZipFile(content) as archive:
        members = archive.infolist()
        if "model.json" not in archive.namelist():
            raise SvmcliError(f"{name} is a zip file, but not a model.", "Give a file that `svmcli train` wrote.")
        # Stored members cannot expand, so memory is bounded by the file's own size.
        if any(m.compress_type != zipfile.ZIP_STORED for m in members):
            raise ValueError("its members are compressed, and a model's never are")
        if sum(max(m.file_size, m.compress_size) for m in members) > size:
            raise ValueError("its members claim more bytes than it holds")
        description = json.loads(archive.read("model.json"))
        if description["format"] != FORMAT:
            raise ValueError("it does not name the format")
        if description["version"] != VERSION:
            raise SvmcliError(
                f"{name} has format version {description['version']!r:.20}, and this svmcli reads {VERSION}.",
                hint="Upgrade svmcli.",
            )
        arrays = {m.filename[:-4]: _array(archive.read(m)) for m in members if m.filename != "model.json"}
    return description, arrays


def _array(content: bytes) -> Array:
    """Unlike np.load, this allocates nothing on the word of the header."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "fiub" or by_column:
        raise ValueError(f"it holds an array of {dtype}")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)


def _take_apart(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    function, scaler, calibration = model.function, model.scaler, model.calibration
    encoder, encoder_arrays = model.encoder.to_json()
    arrays: dict[str, Any] = {f"encoder/{name}": array for name, array in encoder_arrays.items()}
    arrays |= {f"scaler/{name}": getattr(scaler, name) for name in ("offset", "factor", "knee")}
    arrays |= {
        f"scorer/{name}": getattr(function, name) for name in ("weights", "bias", "tie_order", "groups", "hidden")
    }
    if function.centres is not None and is_sparse(function.centres):
        arrays |= {f"centres/{name}": getattr(function.centres, name) for name in ("data", "indices", "indptr")}
    else:
        arrays["centres/dense"] = function.centres
    description = {
        "format": FORMAT,
        "version": VERSION,
        "summary": msgspec.structs.asdict(model.summary),
        "labels": model.labels.to_json(),
        "encoder": encoder,
        "scaler": {"method": scaler.method, "unit_rows": scaler.unit_rows},
        "scorer": {
            "decision": function.decision,
            "kernel": function.kernel.name,
            "parameters": function.kernel.parameters(),
        },
        "calibration": calibration and asdict(calibration) | {"offsets": calibration.offsets.tolist()},
    }
    return description, {name: array for name, array in arrays.items() if array is not None}


def _put_together(description: dict[str, Any], arrays: dict[str, Array]) -> Model:
    def folder(name: str) -> dict[str, Any]:
        return {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}

    encoder = Encoder.from_json(description["encoder"], folder("encoder"))
    function, calibration = description["scorer"], description["calibration"]
    return Model(
        Summary(**description["summary"]),
        encoder,
        Labels.from_json(description["labels"]),
        Scaler(**description["scaler"], **folder("scaler")),
        DecisionFunction(
            decision=function["decision"],
            kernel=KERNELS[function["kernel"]](**function["parameters"]),
            centres=_centres(folder("centres"), encoder.width),
            **folder("scorer"),
        ),
        None if calibration is None else Calibration(**calibration | {"offsets": np.array(calibration["offsets"])}),
    )


def _centres(arrays: dict[str, Array], width: int) -> Matrix | None:
    if "indptr" not in arrays:
        return arrays.get("dense")
    from scipy import sparse

    data, indices, indptr = (arrays[name].copy() for name in ("data", "indices", "indptr"))
    # scipy's compiled loops trust these, so they are checked before it sees them.
    sound = indices.dtype.kind == indptr.dtype.kind == "i" and indptr[0] == 0 and (np.diff(indptr) >= 0).all()
    if not (sound and indptr[-1] == len(indices) and ((indices >= 0) & (indices < width)).all()):
        raise ValueError("its support vectors' indices are out of range")
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, width))
