"""A job that runs in a fork behaves as its own command would."""

import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tdodif.forks import ADDRESS_VARIABLE, start_server
from tests.support import environment, run

# A request is a pair of statements: one to prepare in the server, and one to run in the fork.
SERVER = """
import os, signal, sys, tempfile, time
from tdodif.forks import serve
prepared = []
serve(lambda request: exec(request[0], globals()), lambda request: exec(request[1], globals()))
"""
CLIENT = "import sys, tdodif.forks as f; print('code', f.run_in_fork(sys.argv[1:]))"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(ADDRESS_VARIABLE, "")
    with start_server([sys.executable, "-c", SERVER]) as process:
        yield process


def ask(work, prepare="", **extra):
    return run(sys.executable, "-c", CLIENT, prepare, work, **extra)


def started(work):
    command = [sys.executable, "-c", CLIENT, "", work]
    return subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True)


def test_forks_share_what_was_prepared_and_nothing_that_they_change(server):
    work = "prepared.append('fork'); print(*prepared)"
    assert ask(work, "prepared.append(1)") == "1 fork\ncode 0\n"
    assert ask(work, "prepared.append(2)") == "1 2 fork\ncode 0\n"


def test_a_fork_has_its_clients_folder_and_environment(server, tmp_path):
    work = "print(os.getenv('OWN'), os.getenv('SERVERS'), tempfile.gettempdir(), os.getcwd())"
    printed = ask(work, "os.environ['SERVERS'] = 'x'", OWN="a b", TMPDIR=str(tmp_path), cwd="/")
    assert printed == f"a b None {tmp_path} /\ncode 0\n"


def test_a_fork_writes_to_its_clients_three_streams(server, tmp_path):
    work = "[os.write(int(fd), text) for fd, text in "
    work += "[(1, b'out'), (2, b'error'), (os.environ['TDODIF_CONSOLE'], b'bar')]]"
    script = 'TDODIF_CONSOLE=3 "$@" >out 2>error 3>console'
    run("bash", "-c", script, "-", sys.executable, "-c", CLIENT, "", work, cwd=tmp_path)
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert written == {"out": "outcode 0\n", "error": "error", "console": "bar"}


@pytest.mark.parametrize(
    ("work", "ending"),
    [
        ("sys.exit('why')", "why\ncode 1\n"),
        ("1 / 0", "ZeroDivisionError: division by zero\ncode 1\n"),
        ("os._exit(3)", "code 3\n"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "code -9\n"),
    ],
)
def test_a_failure_reaches_the_client_and_spares_the_server(server, work, ending):
    assert ask(work).endswith(ending)
    assert ask("") == "code 0\n"


def test_a_killed_client_takes_its_job_along_and_no_other(server):
    work = "print(os.getpid(), flush=True); time.sleep(100)"
    with started(work) as first, started(work) as second:
        jobs = [psutil.Process(int(client.stdout.readline())) for client in (first, second)]
        first.kill()
        jobs[0].wait(30)
        time.sleep(0.2)
        assert jobs[1].is_running()
        jobs[1].send_signal(signal.SIGTERM)
        assert second.stdout.read() == "code -15\n"


def test_a_request_that_the_server_cannot_prepare_is_left_to_the_client(server):
    assert ask("print('ran')", "import no_such_library") == "code None\n"
    assert ask("print('ran')") == "code None\n"
    assert ask("print('ran')", **{ADDRESS_VARIABLE: ""}) == "code None\n"


def test_the_server_is_private_and_leaves_nothing_behind(server):
    folder = Path(os.environ[ADDRESS_VARIABLE]).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    server.stdin.close()
    assert server.wait(30) == 0
    assert not folder.exists()
