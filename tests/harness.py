"""How tests run the command line: `run` for a whole command, `started` to watch one, `shell` for a script."""

import atexit
import csv
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from svmcli.cli.main import run_command
from svmcli.core.machine import ONE_THREAD_EACH

ROOT = Path(__file__).parent.parent
COMMAND = Path(sys.executable).parent / "svmcli"
PATIENCE = 300  # seconds before a command counts as hung


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.stdout, newline="")))

    def column(self, name="prediction"):
        return [row[name] for row in self.rows]


def run(*arguments, cwd=None, code=0, stdin=b"", env=None, hide=(), here=False):
    """Run `svmcli ARGUMENTS`. It must exit with `code` (None: any) and show no traceback.

    It runs in a process of its own, in `cwd` or else a scratch folder, and cannot import the packages in `hide`.
    `here` runs it in the test's process, for a test that patches the code or runs hundreds of tiny commands.
    """
    words, cwd, env = list(map(str, arguments)), str(cwd or _scratch()), env or {}
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    if here:
        with chdir(cwd), threadpool_limits(1, "blas"), CliRunner().isolation(stdin, env) as (stdout, stderr, _):
            return _checked(code, run_command(words), stdout.getvalue(), stderr.getvalue())
    if any(name.startswith("PYTHON") for name in env):  # only a new interpreter reads these
        with started(*words, cwd=cwd, env=os.environ | env) as process:
            output = process.communicate(stdin, PATIENCE)
        return _checked(code, process.returncode, *output)
    server, streams = _fork_server(), _scratch()
    (streams / "stdin").write_bytes(stdin)
    request = {"arguments": words, "cwd": cwd, "env": env, "hide": hide, "seconds": PATIENCE}
    print(json.dumps(request), file=server.stdin, flush=True)
    return _checked(code, int(server.stdout.readline()), *((streams / n).read_bytes() for n in ("stdout", "stderr")))


@contextmanager
def started(*arguments, cwd, **options):
    """The installed command in a new interpreter, as a `Popen` whose streams are pipes unless `options` differ."""
    defaults = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"preexec_fn": _heed_ctrl_c}
    with subprocess.Popen([COMMAND, *map(str, arguments)], cwd=cwd, **defaults | options) as process:
        try:
            yield process
        finally:
            process.kill()


def shell(script, cwd, code=0):
    """Run a bash script, which ends at its first failure, with `svmcli` on the path."""
    env = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", "MAKEFLAGS": ""}
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=cwd, env=env, input=b"", capture_output=True, timeout=PATIENCE)
    return _checked(code, done.returncode, done.stdout, done.stderr)


def _checked(expected, code, stdout, stderr):
    done = Run(code, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
    assert "Traceback" not in done.stderr and expected in (None, code), f"exit {code}\n{done.stderr}"
    return done


def _heed_ctrl_c():
    """A shell's background jobs ignore Ctrl-C, and their children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@cache
def _scratch():
    folder = tempfile.TemporaryDirectory(prefix="svmcli-tests-")
    atexit.register(folder.cleanup)
    return Path(folder.name)


@cache
def _fork_server():
    # The entry point sets these too, but the server will have loaded numpy by then.
    env = os.environ | ONE_THREAD_EACH
    command = [sys.executable, "-P", ROOT / "tests/fork_server.py", _scratch()]
    server = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server
