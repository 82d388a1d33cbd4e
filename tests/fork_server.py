"""Forks a process for each command line that it is sent, and calls the real entry point there.

Imports are most of a small command's time, so the server takes over whatever its children have imported.
"""

import gc
import importlib
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from svmcli.cli.main import main

# A process that has started threads cannot fork safely.
THREADED = ("dask", "distributed", "svmcli.core.dask", "svmcli.core.local_cluster")


def be_command(streams, stdin, arguments, cwd, env, hide, seconds):
    os.chdir(cwd)
    os.environ.update(env)
    os.dup2(stdin, 0)
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(streams / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    for name in [*hide, *(name for name in sys.modules if name.partition(".")[0] in hide)]:
        sys.modules[name] = None
    known, end = set(sys.modules), os._exit

    def report_imports_and_end(code):
        (streams / "imports").write_text(" ".join(name for name in list(sys.modules) if name not in known))
        end(code)

    os._exit, sys.argv = report_imports_and_end, ["svmcli", *arguments]
    signal.alarm(seconds)
    main()


def serve(streams):
    # The children read and write the standard streams, so the requests and replies move out of their way.
    requests, replies = open(os.dup(0)), open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    for line in requests:
        (streams / "imports").write_text("")
        reader, writer = os.pipe()
        gc.freeze()  # or a collection in the child would copy every page
        if not (child := os.fork()):
            os.close(writer)
            be_command(streams, reader, **json.loads(line))
        os.close(reader)
        with suppress(BrokenPipeError), open(writer, "wb") as stdin:
            stdin.write((streams / "stdin").read_bytes())
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        for name in (streams / "imports").read_text().split():
            if not name.startswith(THREADED):
                with suppress(ImportError):  # some libraries register modules under names that cannot be imported
                    importlib.import_module(name)
        print(code, file=replies)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
