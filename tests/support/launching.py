"""Starts a `pbig` process by forking where it can, since imports take most of a start's time.

`FORKED` starts a process with its own id, environment, folder, streams and exit status. A test of
start-up, imports or memory uses `PBIG`, which always starts a new interpreter.
"""

import atexit
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support import fork_server

PBIG = (sys.executable, "-m", "pbig_cli")
FORKED = ("forked", *PBIG)

_OPTIMISERS = "torch._dynamo"  # torch imports it when the first optimiser is made.
_PRELOADED = {
    "orchestrator": ["pbig_orchestrator.service"],
    "generator": ["pbig_generator.service"],
    "reward": ["pbig_reward.service", _OPTIMISERS],
    "worker": ["pbig_worker.service", "pbig_worker.runner", _OPTIMISERS, "torchvision"],
    "torch-command": ["pbig_cli.bench_run", "pbig.models.importing.add", "torchvision"],
    "command": ["httpcore", "pbig.studies.spec", "pbig_cli.export", "pbig_cli.studies"],
}
# Python and the libraries read these as they load, which a fork server has already done.
_READ_ON_IMPORT = (
    *("PYTHON", "HOME", "XDG_", "TMPDIR", "TZ", "LANG", "LC_", "LD_", "GLIBC_", "MALLOC_"),
    *("OMP_", "OPENBLAS_", "MKL_", "CUDA_", "TORCH_", "GRPC_", "HF_", "FSSPEC_"),
    "PBIG_GENERATOR_MEGABYTES",  # It counts what the process holds, preloaded modules included.
)
_servers, _starting = {}, threading.Lock()


def _read_on_import(environment):
    return {k: v for k, v in environment.items() if k.startswith(_READ_ON_IMPORT)}


_USUAL = {name: value for name, value in os.environ.items() if not name.startswith("PBIG_")}


def launch(command, env, cwd, stdout, stderr):
    """Like `subprocess.Popen`, with open files for the output."""
    if command[0] == FORKED[0]:
        command = command[1:]
        if sys.platform == "linux" and _read_on_import(env) == _read_on_import(_USUAL):
            return _fork(command, env, cwd, stdout, stderr)
    return subprocess.Popen(command, env=env, cwd=cwd, stdout=stdout, stderr=stderr)


def _fork(command, env, cwd, stdout, stderr):
    with _starting:
        _start_server(fork_server.server_for(command))
        if fork_server.arguments_of(command)[:1] == ["up"]:
            for service in ("orchestrator", "generator", "reward", "worker"):
                _start_server(service)
    return fork_server.ForkedProcess(
        _sockets().name, command, env, cwd, stdout=stdout.fileno(), stderr=stderr.fileno()
    )


def forked_services(folder):
    """The services of the forked `pbig up` that runs in a folder, each with its name."""
    for name, server in _servers.items():
        for process in psutil.Process(server.pid).children():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getsid(process.pid) == process.pid and folder.samefile(process.cwd()):
                    yield name, process


@cache
def _sockets():
    folder = TemporaryDirectory(prefix="pbig-forks-")
    atexit.register(folder.cleanup)
    return folder


def _start_server(name):
    if name in _servers:
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(Path(_sockets().name, name)))
        listener.listen()
        program = [sys.executable, "-P", fork_server.__file__]
        modules = ["pbig_cli.main", "pbig_cli.serve", *_PRELOADED[name]]
        _servers[name] = subprocess.Popen(
            [*program, _sockets().name, str(listener.fileno()), *modules],
            env=_USUAL,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(_servers[name].communicate)
