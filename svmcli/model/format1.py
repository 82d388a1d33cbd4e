"""Model format 1, rewritten as the present format."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmcli.model.archive import to_npy


def migrate(description: dict[str, Any], members: dict[str, bytes]) -> None:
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
