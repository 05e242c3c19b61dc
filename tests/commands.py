"""Run `tdtstream` and `tdtstream-worker` in processes of their own.

Each is forked from a process that has imported `tests.preloaded`, which saves seconds at every start. A fork
has no standard input and skips Python's clean-up at exit. A test that needs either runs the installed command.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path

BIN = Path(sys.executable).parent

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


class Command:
    """A running command, with those methods of `subprocess.Popen` that the tests use.

    Its output is added to the file `log`, and its errors too unless they have their own file.
    The new process calls `prepare` before the command starts.
    """

    def __init__(self, arguments, environment, log, *, error_log=None, folder=None, prepare=None):
        self.arguments = [str(argument) for argument in arguments]
        logs = [Path(log).absolute(), Path(error_log or log).absolute()]
        for path in logs:
            path.touch()
        given = self.arguments, dict(environment or os.environ), logs, folder or Path.cwd(), prepare
        self._process = _FORKS.Process(target=_main, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, how):
        if self.poll() is None:
            os.kill(self.pid, how)

    def wait(self, seconds):
        self._process.join(seconds)
        if self.poll() is None:
            self._process.kill()
            raise subprocess.TimeoutExpired(self.arguments, seconds)
        return self.poll()


def start_command(arguments, environment, log, *, folder=None, installed=False, stdin=None):
    """The `installed` command is slower to start than a fork, but reads `stdin` and exits as Python does."""
    if not installed:
        return Command(arguments, environment, log, folder=folder)
    name, *rest = map(str, arguments)
    with log.open("w") as output:
        streams = {"stdin": stdin, "stdout": output, "stderr": output}
        return subprocess.Popen([BIN / name, *rest], env=environment, cwd=folder, **streams)


def finished(arguments, environment):
    """Run a command to its end, and return what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "output"), Path(folder, "errors")
        status = Command(arguments, environment, output, error_log=errors).wait(240)
        return subprocess.CompletedProcess(arguments, status, output.read_text(), errors.read_text())


def _main(arguments, environment, logs, folder, prepare):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for stream, path in zip((sys.stdout, sys.stderr), logs, strict=True):
        with path.open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    if prepare:
        prepare()
    sys.argv = arguments
    entry_points(group="console_scripts")[arguments[0]].load()()
