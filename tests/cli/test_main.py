"""Signals, full disks and odd outputs: an earlier file stays whole, and the exit code tells the truth."""

import os
import pty
import resource
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, run, shell, started
from helpers import blobs, write_csv

QUICK = ("-C", "1", "-g", "1")
PATIENCE = 60  # seconds before a wait counts as a hang


@pytest.fixture
def folder(tmp_path):
    """Holds data.csv, its m.model, and a file named `old`."""
    run("train", write_csv(tmp_path / "data.csv", *blobs(300, 2)), *QUICK, "-o", tmp_path / "m.model")
    (tmp_path / "old").write_text("earlier")
    return tmp_path


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as stream:
        yield stream


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


def cpu_ticks(process):
    return int(Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11])


def assert_untouched(folder):
    assert (folder / "old").read_text() == "earlier"
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_a_long_fit(folder, number, code):
    random = np.random.default_rng(0)
    write_csv(folder / "noise.csv", random.normal(size=(5000, 4)), random.integers(2, size=5000))
    endless = ("train", "noise.csv", "-C", "1e7", "-g", "0.3", "-o", "old")  # minutes inside LIBSVM
    screen, terminal = pty.openpty()

    with started(*endless, cwd=folder, stderr=terminal) as process, open(screen, "rb", buffering=0) as progress:
        os.close(terminal)
        shown = b""
        while b"Fitting all" not in shown:
            shown += progress.read(1000)
        before = cpu_ticks(process)
        wait_until(lambda: cpu_ticks(process) > before + 20, process)
        process.send_signal(number)

        assert process.wait(5) == code
    assert_untouched(folder)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_in_mid_write_leaves_the_earlier_output(folder, number):
    def has_written():
        return any(path.stat().st_size for path in folder.glob(".*.partial"))

    with started("predict", "m.model", "-", "-o", "old", cwd=folder, bufsize=0) as process:
        process.stdin.write(b"x0,x1,x2,x3\n")
        wait_until(lambda: process.stdin.write(b"1.25,2.25,3.25,4.25\n" * 20_000) and has_written(), process)
        process.send_signal(number)
        process.wait(PATIENCE)

    assert (folder / "old").read_text() == "earlier"
    assert number == signal.SIGKILL or not has_written()


@pytest.mark.parametrize("command", [("train", "data.csv", *QUICK), ("predict", "m.model", "data.csv", "--scores")])
def test_a_disk_that_fills_leaves_the_earlier_output(folder, command):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    no_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # it would be cut short too
    with started(*command, "-o", "old", cwd=folder, preexec_fn=allow_small_files, env=no_bytecode) as process:
        stdout, stderr = process.communicate()

    assert process.returncode == 1 and b"error: Cannot write old" in stderr and not stdout
    assert_untouched(folder)


@pytest.mark.parametrize("command", [("predict", "m.model", "data.csv"), ("inspect", "m.model")])
def test_a_full_standard_output_is_an_error(folder, command):
    with open("/dev/full", "wb") as full, started(*command, cwd=folder, stdout=full) as process:
        stderr = process.communicate()[1]

    assert process.returncode == 1 and b"No space left" in stderr and b"Traceback" not in stderr


@pytest.mark.parametrize("output", ["absent/m.model", "old/m.model", ".", "/proc/m.model", "m" * 300])
def test_an_unwritable_output_is_noticed_before_the_data_is_read(folder, output):
    refusal = run("train", folder / "no-such-data.csv", "-o", folder / output, code=1).stderr

    assert refusal.startswith("error: Cannot write")


def test_an_output_that_names_an_input_is_refused(folder):
    data, model, link = folder / "data.csv", folder / "m.model", folder / "link"
    link.symlink_to(data)
    before = data.read_bytes(), model.read_bytes()

    for command in (
        ("train", data, "-o", data),
        ("train", data, "-o", link),
        ("train", folder / "old", "--validation", data, "-o", data),
        ("predict", model, data, "-o", data),
        ("predict", model, data, "-o", model),
    ):
        assert "also an input" in run(*command, code=1).stderr
    assert (data.read_bytes(), model.read_bytes()) == before


def test_devices_and_pipes_take_models_and_predictions(folder):
    script = f"""
        svmcli train data.csv {" ".join(QUICK)} -o - | tee piped.model | svmcli predict - <(cat data.csv) -o >(cat)
        mkfifo named; cat named > copied & svmcli predict m.model data.csv -o named; wait
    """

    done = shell(script, folder)

    expected = run("predict", folder / "m.model", folder / "data.csv").stdout
    assert done.stdout == (folder / "copied").read_text() == expected, done.stderr
    assert (folder / "piped.model").read_bytes() == (folder / "m.model").read_bytes()
    assert (folder / "named").is_fifo()
    run("train", folder / "data.csv", *QUICK, "-o", os.devnull)
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (("predict", "m.model", "data.csv"), 0),
        (("inspect", "m.model"), 0),
        (("evaluate", "m.model", "data.csv", "--require", "accuracy=1"), 1),
    ],
)
def test_a_closed_pipe_ends_quietly_but_opens_no_gate(folder, command, code):
    with closed_pipe() as pipe, started(*command, "-q", cwd=folder, stdout=pipe) as process:
        stderr = process.communicate()[1]

    assert (process.returncode, len(stderr.splitlines())) == (code, code)


def test_training_finishes_when_nobody_reads_its_messages(folder):
    train = ("train", "data.csv", *QUICK, "-o", "old")
    with closed_pipe() as pipe, started(*train, cwd=folder, stdout=pipe, stderr=pipe) as process:
        assert process.wait(PATIENCE) == 0

    assert (folder / "old").read_bytes() == (folder / "m.model").read_bytes()


def test_closed_streams_take_nothing_meant_for_another(folder):
    expected = run("predict", "m.model", "data.csv", "--keep", "x0", cwd=folder).stdout
    (folder / "new.csv").write_text((folder / "data.csv").read_text().replace(",", ";"))  # which draws a note

    assert shell("svmcli predict m.model new.csv --keep x0 2>&-", folder).stdout == expected
    shell("svmcli predict m.model new.csv --keep x0 -o out.csv <&- >&- 2>&-", folder)
    assert (folder / "out.csv").read_text() == expected
    assert "error: Cannot write standard output" in shell("svmcli predict m.model data.csv >&-", folder, code=1).stderr


@pytest.mark.parametrize("command", [("predict", "m.model", "odd.csv", "--keep", "note"), ("scale", "odd.csv")])
def test_escape_codes_stay_text_on_a_terminal_and_stay_whole_in_a_pipe(folder, command):
    (folder / "odd.csv").write_text("note,x0,x1,x2,x3,label\n\x1b[2Ja\u202e,1,2,3,4,0\nb,2,3,4,5,1\n")
    screen, terminal = pty.openpty()

    with started(*command, cwd=folder, stdout=terminal) as process:
        assert process.wait(PATIENCE) == 0
    shown = os.read(screen, 1000).decode()
    os.close(screen)
    os.close(terminal)

    assert "\n\\x1b[2Ja\\u202e," in shown and "\x1b" not in shown
    assert "\x1b[2Ja\u202e," in run(*command, cwd=folder).stdout


def test_ctrl_c_during_the_first_imports_is_quiet(svmcli, write, tmp_path):
    write("typer.py", "import os, signal, time / os.kill(os.getpid(), signal.SIGINT) / time.sleep(60)")

    done = svmcli("--help", env={"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}, code=130)

    assert done.stderr == ""
