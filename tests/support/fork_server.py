"""A server that imports some modules once, and then forks a `pbig` process for each request.

Run it as `python -P fork_server.py FOLDER LISTENER MODULE...`, where FOLDER holds every server's
socket and LISTENER is the file descriptor of its own. It ends when its standard input closes.
multiprocessing's fork server can't do this job: a program has only one, and the orchestrator must
not inherit the generator's torch, nor one service the metrics of another.

A request is one JSON message, with three file descriptors for the standard streams. Two messages
come back: the new process's id, and later its exit status.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

_TORCH_COMMANDS = ("bench", "models", "sample", "train")
_MESSAGE_BYTES = 1 << 20


def arguments_of(command):
    """What follows `python -m pbig_cli`."""
    return command[command.index("pbig_cli") + 1 :]


def server_for(command):
    match arguments_of(command):
        case ["serve", "orchestrator" | "generator" | "reward" | "worker" as service, *_]:
            return service
        case [name, *_] if name in _TORCH_COMMANDS:
            return "torch-command"
    return "command"


class ForkedProcess:
    """A process that a fork server made, with the part of `subprocess.Popen` that we use."""

    def __init__(
        self, folder, command, env, cwd=".", stdin=None, stdout=1, stderr=2, start_new_session=False
    ):
        self.args, self.returncode, self.stdin = list(command), None, None
        if stdin == subprocess.PIPE:
            reading, self.stdin = os.pipe()
        else:
            reading = os.open(os.devnull, os.O_RDONLY)
        request = [self.args, dict(env), str(Path(cwd).absolute()), start_new_session]
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._server.connect(str(Path(folder, server_for(self.args))))
        socket.send_fds(self._server, [json.dumps(request).encode()], [reading, stdout, stderr])
        os.close(reading)
        self.pid = int(self._server.recv(16))

    def wait(self, timeout=None):
        if self.returncode is None:
            ended = select.poll()
            ended.register(self._server, select.POLLIN)
            if not ended.poll(None if timeout is None else 1000 * timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._server:
                self.returncode = int(self._server.recv(16))
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def communicate(self, timeout=None):
        if self.stdin is not None:
            os.close(self.stdin)
            self.stdin = None
        self.wait(timeout)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve(listener):
    """Returns only in a forked process, with its request."""
    children = {}  # A descriptor that is readable once a child has ended: its id and its client.
    while True:
        for ready in select.select([sys.stdin, listener, *children], [], [])[0]:
            if ready is sys.stdin:
                os._exit(0)
            elif ready is listener:
                client, _ = listener.accept()
                request, streams, *_ = socket.recv_fds(client, _MESSAGE_BYTES, 3)
                if not (pid := os.fork()):
                    for ours in (listener, client, *(other for _, other in children.values())):
                        ours.close()
                    _close(children)
                    return streams, *json.loads(request)
                _close(streams)
                children[os.pidfd_open(pid)] = pid, client
                _tell(client, pid)
            else:
                pid, client = children.pop(ready)
                os.close(ready)
                with client:
                    _tell(client, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _close(descriptors):
    for descriptor in descriptors:
        os.close(descriptor)


def _tell(client, number):
    with suppress(ConnectionError):
        client.send(b"%d" % number)


def _become(folder, streams, command, environment, cwd, new_session):
    """Gives this process all that a new interpreter would have had of its own."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    _close(streams)
    if new_session:
        os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments_of(command)
    if "-P" not in command:
        sys.path.insert(0, cwd)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if sys.argv[1:2] == ["up"]:  # Its services come from the fork servers too.
        from pbig_cli import supervisor

        supervisor.subprocess = SimpleNamespace(
            **vars(subprocess) | {"Popen": partial(ForkedProcess, folder)}
        )


def _run_command():
    """Returns its exit status."""
    try:
        runpy.run_module("pbig_cli", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def main(folder, listener, *modules):
    status = 1

    @atexit.register  # So it runs after every other handler, and after threads have ended.
    def skip_freeing_the_modules():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    gc.disable()
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # A collection in a child would otherwise copy every page that holds an object.
    gc.enable()
    _become(folder, *_serve(socket.socket(fileno=int(listener))))
    status = _run_command()


if __name__ == "__main__":
    main(*sys.argv[1:])
