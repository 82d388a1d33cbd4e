"""Each released model format, rewritten as the next."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np

from svmcli.features.encoder import Encoder
from svmcli.model.archive import from_npy, to_npy
from svmcli.model.profile import Profile, rows_of
from svmcli.model.terms.base import check_array, check_places, require


def from_1(description: dict[str, Any], members: dict[str, bytes]) -> None:
    """Format 1 found an array by a fixed name, where the description now names it."""

    def folder(name: str) -> dict[str, str]:
        paths = (path for path in members if path.startswith(f"{name}/"))
        return {path.partition("/")[2].removesuffix(".npy"): path for path in paths}

    scorer, centres = description.pop("scorer"), folder("centres")
    description["function"] = folder("scorer") | {
        "decision": scorer["decision"],
        "kernel": {"name": scorer["kernel"], **scorer["parameters"]},
        "centres": centres.get("dense") or centres or None,
        "floored": True,
    }
    summary = description["summary"]
    if summary["landmarks"] and summary["loss"]:  # a one-class model, which has no loss, was LIBLINEAR's alone
        summary["solved_by"] = "LIBLINEAR on a sample, then Newton steps"
    description["scaler"] |= folder("scaler")
    if (encoder := description["encoder"])["format"] == "libsvm":
        flags = {"is_sparse": encoder.pop("sparse"), "lump_unseen": encoder["lump_unseen"]}
        encoder["index_map"] = folder("encoder") | flags
    if calibration := description["calibration"]:
        members["offsets.npy"] = to_npy(np.array(calibration["offsets"]))
        calibration["offsets"] = "offsets.npy"


def from_2(description: dict[str, Any], members: dict[str, bytes]) -> None:
    """Format 2 had a field for each kind of term."""
    function, summary = description["function"], description["summary"]
    centres, trend, cells = (function.get(name) for name in ("centres", "trend", "cells"))
    link = {"logarithmic": function.get("logarithmic", False), "least": function.get("least")}
    if centres is None:
        terms = [function | {"term": "hidden" if function.get("hidden") else "linear", "layer": function.get("hidden")}]
        del terms[0]["kernel"], terms[0]["centres"]
    else:
        terms = [function | {"term": "kernel", "floored": function.get("floored") or bool(trend or cells)}]
    if trend:
        terms.append({"term": "linear", "weights": trend})
    held = 0 if centres is None else len(from_npy(members[function["weights"]]))
    if cells:
        members["features.npy"] = to_npy(np.arange(len(from_npy(members[cells["factors"]]))))
        terms.append(cells | {"term": "cells", "kernel": function["kernel"], "features": "features.npy"})
        held = len(from_npy(members[cells["weights"]]))
    description["function"] = function | {"terms": terms, "link": link}
    # A model with centres kept a sample of whole rows too, which may be among them.
    summary["training_rows_held"] = held and max(held, (description.get("sample") or {"rows": 0})["rows"])
    if summary["scaling"] == "learned":  # its sigma was only a factor of each column's own
        summary["sigma"] = summary["gamma"] = None
    if sample := description.get("sample"):
        description["profile"] = _profile_of(sample, description["encoder"], members)


def _profile_of(sample: dict[str, Any], stored_encoder: dict[str, Any], members: dict[str, bytes]) -> Any:
    """A sample was up to 500 rows laid end to end: the values that are not zero, and the place of each."""

    def stored(array: Any) -> str:
        members[name := f"profile/{len(members)}.npy"] = to_npy(array)
        return name

    encoder = msgspec.convert(stored_encoder, Encoder, dec_hook=lambda _, name: from_npy(members[name]))
    places, values = (from_npy(members[sample[name]]) for name in ("places", "values"))
    require(0 < sample["rows"] <= 500, "sample")
    check_array(values, places.shape, "sample", largest=np.inf)
    check_places(places, sample["rows"] * encoder.width, "sample")
    X = rows_of(encoder, sample["rows"], *np.divmod(places, encoder.width), values)
    return msgspec.to_builtins(Profile.of(X, encoder), enc_hook=stored)


STEPS = (from_1, from_2)
