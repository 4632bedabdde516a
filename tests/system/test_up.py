"""`pbig up` starts, explains its failures, and leaves nothing behind."""

import re
import signal
import socket

import httpx
import psutil
import pytest

from tests.support.launching import FORKED
from tests.support.processes import Redis, Up, bearer, eventually, is_gone, run_pbig


def listening(processes):
    sockets = [c for process in processes for c in process.net_connections()]
    return {
        (c.laddr.ip.removeprefix("::ffff:"), c.laddr.port)
        for c in sockets
        if c.status == psutil.CONN_LISTEN
    }


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_it_stays_on_loopback_and_no_process_outlives_it(tmp_path, number, code):
    with Up(tmp_path) as up:
        children = up.ready().children
        assert up.url in up.output
        assert '"level"' not in up.output  # A start that goes well logs nothing.
        assert {address for address, _ in listening(children)} == {"127.0.0.1"}
        up.popen.send_signal(number)
        assert up.popen.wait(30) == code
        eventually(lambda: all(map(is_gone, children)), 15)
        assert "Traceback" not in up.output


def test_a_kill_during_the_start_leaves_nothing(tmp_path):
    with Up(tmp_path) as up:
        children = up.wait_until(lambda: len(up.children) >= 4).children
        up.kill()
        eventually(lambda: all(map(is_gone, children)), 30)


def test_a_taken_port_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run_pbig(tmp_path, "up", "--no-browser", "--port", port)
    assert result.returncode == 1
    assert result.stderr == (
        f"error: can't listen on 127.0.0.1:{port}: the port is already in use. Change --port\n"
    )


def test_an_unsafe_redis_is_a_clear_error(tmp_path):
    with Redis(tmp_path, "--appendonly", "no") as redis, Up(tmp_path, "--redis", redis.url) as up:
        assert up.popen.wait(60) == 1
        assert "appendonly yes" in up.output
        assert "Traceback" not in up.output


def test_sharing_opens_only_the_page_and_only_to_guests(tmp_path):
    with Up(tmp_path, "--share", program=FORKED) as up:
        beyond = {pair for pair in listening(up.ready().children) if pair[0] != "127.0.0.1"}
        assert beyond == {("0.0.0.0", up.port)}
        assert "█" in up.output
        token = re.search(rf"until .*http://[\d.]+:{up.port}/#guest=(\S+)", up.output)[1]

        def start(**headers):
            headers["X-Forwarded-For"] = "192.0.2.1"  # So the request counts as a phone's.
            return httpx.post(f"{up.url}/v1/sessions", json={"model": "faces"}, headers=headers)

        assert start().status_code == 401
        assert start(Authorization=f"Bearer {token}").status_code == 201


def test_it_makes_a_private_key_that_its_commands_find_and_never_prints_it(tmp_path):
    def keys(home):
        return run_pbig(home, "keys", "list", url=up.url, admin_key="")

    with Up(tmp_path, admin_key="", program=FORKED) as up:
        assert httpx.get(f"{up.ready().url}/v1/keys").status_code == 401
        assert keys(tmp_path).returncode == 0
        (elsewhere := tmp_path / "elsewhere").mkdir()
        assert "Set PBIG_ADMIN_KEY" in keys(elsewhere).stderr
        link = re.search(rf"{up.url}/console#key=(\S+)", up.output)[1]
        assert httpx.get(f"{up.url}/v1/keys", headers=bearer(link)).is_success
        key = (tmp_path / "admin-key").read_text().strip()
        assert (tmp_path / "admin-key").stat().st_mode & 0o077 == 0
        assert key not in up.output

        up.stop()
        up.start().ready()
        replies = [httpx.get(f"{up.url}/v1/keys", headers=bearer(token)) for token in (key, link)]
        assert [reply.status_code for reply in replies] == [200, 401]
