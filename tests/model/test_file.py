"""The model file: earlier releases' files still load, and damage gives a clear refusal."""

import io
import json
import pickle
import random
import re
import struct
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import run
from helpers import numbers

from svmcli.core.errors import SvmcliError
from svmcli.model.file import read_model, save_model

FROZEN = Path(__file__).parents[1] / "frozen"
# Written by the release of each format, with what they predicted then. They are never regenerated.
RELEASED = {version: json.loads((FROZEN / f"model-{version}-expected.json").read_text()) for version in (1, 2, 3)}
LATER = [(kind, version) for version in (2, 3) for kind in RELEASED[version]]
# Between them, these hold every part that a model can have.
KINDS = ["exact", "linear", "landmarks", "neural", "regress", "outliers", "text", "string", "sparse", "dense"]
EACH_KIND = [(kind, version) for kind in KINDS for version in (1, 2)] + LATER
ODD_VALUES = [None, True, -1, 0, 3, 2**70, 1e308, -0.5, float("nan"), "", "\x1b[2J", [], [None], ["a", "a"], {}]


def frozen(kind, version=1):
    return FROZEN / f"model-{version}-{kind}.model"


def members_of(kind, version=1):
    content = frozen(kind, version)
    if kind not in RELEASED[version]:  # the first release's, saved anew
        with tempfile.NamedTemporaryFile() as copy:
            save_model(load(frozen(kind).read_bytes()), copy.name)
            content = io.BytesIO(Path(copy.name).read_bytes())
    with zipfile.ZipFile(content) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(members, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def load(content):
    return read_model(content[:4], io.BytesIO(content[4:]), "m.model")


def places_in(value):
    """Every (container, key) in a JSON value, with only the start of each list."""
    for key in value if isinstance(value, dict) else range(len(value[:3])) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def works_or_is_refused(content, data, path):
    """Whether the file loaded. If so, no command may crash on it."""
    try:
        load(content)
    except SvmcliError as error:
        assert "m.model" in error.message and error.hint
        return False
    path.write_bytes(content)
    for command in (("predict", path, data, "--scores"), ("evaluate", path, data)):
        done = run(*command, code=None, here=True)
        assert done.code in (0, 1) and ",nan" not in done.stdout
    assert "\x1b" not in run("inspect", path, here=True).stdout
    return True


@pytest.mark.parametrize("kind", RELEASED[1])
def test_format_1_models_answer_as_they_did_and_as_format_2(kind, tmp_path):
    expected = RELEASED[1][kind]
    save_model(load(frozen(kind).read_bytes()), tmp_path / "2.model")

    done, again = (
        run("predict", model, FROZEN / expected["data"], *expected["flags"])
        for model in (frozen(kind), tmp_path / "2.model")
    )

    if load(frozen(kind).read_bytes()).summary.classes:
        assert done.column() == expected["predictions"]
    else:
        assert numbers(done, "prediction")[:, 0] == pytest.approx(np.array(expected["predictions"], float))
    assert numbers(done, ("score", "probability")) == pytest.approx(np.array(expected["numbers"]), rel=1e-6, abs=1e-9)
    assert again.stdout == done.stdout


@pytest.mark.parametrize(("kind", "version"), LATER)
def test_later_formats_answer_as_they_did(kind, version):
    expected = RELEASED[version][kind]

    done = run("predict", frozen(kind, version), FROZEN / expected["data"], *expected["flags"], here=True)

    assert numbers(done, tuple(expected["columns"])) == pytest.approx(np.array(expected["numbers"]), rel=1e-5, abs=1e-7)
    if "predictions" in expected:
        assert done.column() == expected["predictions"]


@pytest.mark.parametrize("kind", RELEASED[3])
def test_format_3_models_measure_drift_and_give_reasons_as_they_did(kind):
    expected = RELEASED[3][kind]
    files = frozen(kind, 3), FROZEN / expected["data"]

    figures = run("evaluate", *files, "--json", here=True).json
    reasons = run("predict", *files, "--explain", 1, here=True).column("reason_1")

    assert {of["column"]: of["drift"] for of in figures["columns"]} == pytest.approx(expected["drift"])
    assert figures["answer_drift"] == pytest.approx(expected["answer_drift"])
    assert [re.split(r" \(|, usually", reason)[0] for reason in reasons] == expected["reasons"]


def test_a_saved_model_is_plain_json_and_arrays(tmp_path):
    save_model(load(frozen("exact").read_bytes()), tmp_path / "m.model")

    with np.load(tmp_path / "m.model", allow_pickle=False) as members:
        assert json.loads(members["model.json"])["version"] == 3
        assert len(members["function/terms/0/weights"]) == len(members["function/terms/0/centres"]) > 0


def test_a_model_cut_anywhere_is_refused():
    content = frozen("exact").read_bytes()

    for length in [*range(4, len(content), 37), *range(len(content) - 30, len(content))]:
        with pytest.raises(SvmcliError, match="cut short"):
            load(content[:length])


@pytest.mark.parametrize("kind", ["exact", "sparse"])
def test_a_flipped_bit_is_refused_or_changes_nothing(kind, tmp_path):
    content, chance, refused = frozen(kind).read_bytes(), random.Random(0), 0
    save_model(load(content), tmp_path / "whole.model")

    for _ in range(400):
        flipped = bytearray(content)
        flipped[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        try:
            model = load(bytes(flipped))
        except SvmcliError:
            refused += 1
        else:  # the bit was in a part of the zip that means nothing, such as a date
            save_model(model, tmp_path / "m.model")
            assert (tmp_path / "m.model").read_bytes() == (tmp_path / "whole.model").read_bytes()
    assert refused > 300


@pytest.mark.parametrize(("kind", "version"), EACH_KIND)
def test_any_edit_of_the_description_works_or_is_refused(kind, version, tmp_path):
    members, chance, loaded = members_of(kind, version), random.Random(f"{kind}{version}"), []
    data = FROZEN / (RELEASED[1] | RELEASED[version])[kind]["data"]

    for _ in range(25):
        description = json.loads(members["model.json"])
        container, key = chance.choice(list(places_in(description)))
        if chance.random() < 0.1:
            del container[key]
        else:
            container[key] = chance.choice(ODD_VALUES)
        content = packed(members | {"model.json": json.dumps(description)})
        loaded.append(works_or_is_refused(content, data, tmp_path / "m.model"))
    assert any(loaded) and not all(loaded)


@pytest.mark.parametrize(("kind", "version"), EACH_KIND)
def test_arrays_of_the_wrong_shape_or_type_are_refused(kind, version):
    members = members_of(kind, version)

    for name in members.keys() - {"model.json"}:
        array = np.load(io.BytesIO(members[name]))
        if not array.size:
            continue
        # There may be any number of errors, and the landmarks of an outlier model have no weights to match.
        shorter = [] if name in ("intervals/errors.npy", "function/terms/0/landmarks.npy") else [array[1:]]
        for wrong in (*shorter, array[None], np.full(array.shape, np.nan), array.astype(str), array.flat[0], None):
            changed = members | {name: npy(wrong)}
            if wrong is None:
                del changed[name]
            with pytest.raises(SvmcliError, match="damaged"):
                load(packed(changed))


@pytest.mark.parametrize(("name", "value"), [("indices", 10**6), ("indices", -1), ("indptr", 10**6)])
def test_sparse_indices_out_of_range_never_reach_compiled_code(name, value):
    members = members_of("sparse")
    array = np.load(io.BytesIO(members[f"centres/{name}.npy"]))
    array[1] = value

    with pytest.raises(SvmcliError, match="out of range"):
        load(packed(members | {f"centres/{name}.npy": npy(array)}))


def with_weights(content):
    return packed(members_of("exact") | {"scorer/weights.npy": content})


def header_only(shape, dtype):
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, {"shape": shape, "fortran_order": False, "descr": dtype})
    return content.getvalue()


def claiming_two_gigabytes():
    content = bytearray(frozen("exact").read_bytes())
    struct.pack_into("<II", content, content.index(b"PK\x01\x02") + 20, 2**31, 2**31)
    return bytes(content)


def of_version_999():
    members = members_of("exact")
    return packed(members | {"model.json": json.dumps(json.loads(members["model.json"]) | {"version": 999})})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (bytes, "is empty"),
        (of_version_999, "version 999"),
        (lambda: packed({"xl/workbook.xml": ""}), "not a model"),
        (lambda: with_weights(header_only((10**9, 10**9), "<f8")), "damaged"),
        (lambda: packed(members_of("regress") | {"scorer/bias.npy": npy(np.array([1e308]))}), "the bias"),
        (claiming_two_gigabytes, "claim more bytes"),
        (lambda: packed({"model.json": bytes(20_000_000)}, zipfile.ZIP_DEFLATED), "compressed"),
        (lambda: packed({"model.json": "[" * 100_000}), "damaged"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(write, make, cause):
    refusal = run("inspect", write("bad.model", make()), code=1).stderr

    assert "bad.model" in refusal and cause in refusal


def test_loading_runs_no_code(write, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in (pickle.dumps(MakesAFile()), with_weights(npy(np.array([MakesAFile()])))):
        run("inspect", write("bad.model", content), code=1)

    assert not (tmp_path / "ran").exists()


def test_swapped_arguments_are_named(svmcli):
    assert "model first" in svmcli("predict", FROZEN / "model-new.csv", frozen("exact"), code=1).stderr
    assert "a model file" in svmcli("predict", frozen("exact"), frozen("linear"), code=1).stderr
