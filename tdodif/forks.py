"""Running jobs as forks of one process, which imports their libraries only once.

Importing torch and timm takes as long as many whole jobs. So the command that Snakemake starts
hands its job and its streams to that process, and only waits for the fork's exit code.
"""

import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Client, Connection, wait
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path

ADDRESS_VARIABLE = "TDODIF_FORKS"
_CONSOLE_VARIABLE = "TDODIF_CONSOLE"


def console_descriptor() -> int:
    """For progress bars. A job's own streams go to its log, so its rule names another."""
    return int(os.environ.get(_CONSOLE_VARIABLE, 2))


def start_server(command: Sequence[str]) -> subprocess.Popen[str]:
    """Run a program that calls `serve`, for all later commands. It ends when this process does."""
    server = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    assert server.stdout
    os.environ[ADDRESS_VARIABLE] = server.stdout.readline().strip()
    return server


def serve[Request](prepare: Callable[[Request], None], work: Callable[[Request], None]) -> None:
    """Until standard input closes, `prepare` each request here and then `work` on it in a fork."""
    # The folder is closed to other users, who could otherwise run jobs as this one.
    with (
        tempfile.TemporaryDirectory(prefix="tdodif-") as folder,
        socket.create_server(address := f"{folder}/forks", family=socket.AF_UNIX) as listener,
    ):
        print(address, flush=True)
        while (parent := sys.stdin.fileno()) not in wait([parent, listener]):
            with Connection(listener.accept()[0].detach()) as client:
                prepare(request := client.recv())
                _fork(_supervise, listener, client, work, request)


def run_in_fork(request: object) -> int | None:
    """The exit code, which is minus the signal for a killed fork. None if no server takes it.

    A server ends if it cannot prepare a request. The caller then meets the cause by itself.
    """
    if not (address := os.environ.get(ADDRESS_VARIABLE)):
        return None
    try:
        server = Client(address, "AF_UNIX")
        server.send(request)
        fork = server.recv()
    except OSError, EOFError:
        return None
    with server:
        server.send((Path.cwd(), dict(os.environ)))
        for stream in (1, 2, console_descriptor()):
            send_handle(server, stream, fork)
        return server.recv()


def _fork(function: Callable[..., None], *arguments: object) -> BaseProcess:
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def _supervise[Request](
    listener: socket.socket, client: Connection, work: Callable[[Request], None], request: Request
) -> None:
    """In a process apart from the job's, so that it can report a crash and end an abandoned job."""
    listener.close()
    client.send(os.getpid())
    _take_the_place_of(client)
    job = _fork(work, request)
    if client in wait([client, job.sentinel]):
        job.kill()
    job.join()
    with suppress(BrokenPipeError):
        client.send(job.exitcode)


def _take_the_place_of(client: Connection) -> None:
    folder, environment = client.recv()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # Snakemake may name another for each job
    os.dup2(recv_handle(client), 1)
    os.dup2(recv_handle(client), 2)
    os.environ[_CONSOLE_VARIABLE] = str(recv_handle(client))
