"""The resident compiler: one process for all threads, started when it is first needed."""

import atexit
import contextlib
import itertools
import os
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from tile_opt._compiler import frames, installation
from tile_opt._errors import InternalError

Reply = dict[str, Any]


class _Connection:
    """Whichever waiting thread finds the socket free reads the next reply, and hands it to its owner."""

    def __init__(self) -> None:
        command = [installation.node(), str(installation.server_script())]
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(None)
        with theirs:
            # In a session of its own, the process does not get the terminal's Ctrl-C. It ends when the socket
            # closes. NODE_OPTIONS is meant for the user's own Node, which may be another version.
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env={name: value for name, value in os.environ.items() if name != "NODE_OPTIONS"},
            )
        self.closed = False
        self._ids = itertools.count()
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        self._reading = False
        self._replies: dict[int, deque[Reply]] = {}

    def close(self) -> None:
        self.closed = True
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.process.wait()

    def _read_exactly(self, count: int) -> bytearray:
        data = bytearray(count)
        rest = memoryview(data)
        while rest:
            received = self.socket.recv_into(rest)
            if not received:
                raise ConnectionResetError
            rest = rest[received:]
        return data

    def _next_reply(self, inbox: deque[Reply]) -> Reply:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: inbox or not self._reading)
                if inbox:
                    return inbox.popleft()
                self._reading = True
            try:
                prefix = self._read_exactly(frames.PREFIX.size)
                reply = frames.decode(bytes(prefix + self._read_exactly(sum(frames.PREFIX.unpack(prefix)))))
                self._replies.get(reply["id"], deque()).append(reply)
            except BaseException:
                # Half a frame may have been read, so nobody can go on.
                self.close()
                raise
            finally:
                with self._changed:
                    self._reading = False
                    self._changed.notify_all()

    def ask(self, request: Mapping[str, object], on_diagnostic: Callable[[Reply], None]) -> Reply:
        number = next(self._ids)
        frame = frames.encode({"id": number, **request})
        inbox = self._replies[number] = deque()
        try:
            with self._sending:
                self.socket.sendall(frame, socket.MSG_NOSIGNAL)
            while "diagnostic" in (reply := self._next_reply(inbox)):
                on_diagnostic(reply["diagnostic"])
            return reply
        except BaseException:
            # Ending the process is the one way to stop its work, after Ctrl-C or a warning that was made an
            # error. Other threads ask again.
            self.close()
            raise
        finally:
            del self._replies[number]


_lock = threading.Lock()
_connection: _Connection | None = None


def connect() -> _Connection:
    """Starts the process unless it runs, and does not wait for it."""
    global _connection
    with _lock:
        if _connection is None or _connection.closed or _connection.process.poll() is not None:
            if _connection:
                _connection.close()
            _connection = _Connection()
        return _connection


def ask(
    name: str, parameters: Mapping[str, object], cache_key: str | None, on_diagnostic: Callable[[Reply], None]
) -> Reply:
    """A request changes nothing but the cache, so one that the process did not live to answer is repeated."""
    request = {
        "name": name,
        "parameters": parameters,
        "environment": installation.environment(),
        "cacheKey": cache_key,
    }
    for _ in range(3):
        connection = connect()
        with contextlib.suppress(ConnectionError):
            return connection.ask(request, on_diagnostic)
    status = connection.process.returncode
    raise InternalError(
        f"the compiler's process keeps ending before it answers; its last status was {status}"
    )


@atexit.register
def _stop() -> None:
    if _connection:
        _connection.close()
        _connection.socket.close()


def _forget_in_child() -> None:
    """The parent's process is not the child's to use, nor to keep alive."""
    global _connection, _lock
    if _connection:
        _connection.socket.close()
        # This finds that it is no child of ours, after which Popen does not warn that it still runs.
        _connection.process.poll()
    _connection, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_in_child)
