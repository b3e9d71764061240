"""A loopback proxy that delays each request, as distance would, and counts the downloads."""

import os
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

CHUNK = 1 << 20


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream_port: int, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream_port, self.delay = upstream_port, delay
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[bytes] = []

    def downloads(self) -> int:
        """A listing is a GET too, but of the bucket: its path has no key."""
        paths = (line.split()[1].partition(b"?")[0] for line in self.requests if line.startswith(b"GET "))
        return sum(b"/" in path.strip(b"/") for path in paths)


class _Connection(socketserver.BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            for end in (self.request, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=_relay, args=(upstream, self.request), daemon=True)
            answers.start()
            with suppress(OSError):
                self._forward_requests(upstream)
            with suppress(OSError):
                upstream.shutdown(socket.SHUT_RDWR)
            answers.join()

    def _forward_requests(self, upstream: socket.socket) -> None:
        # Only reads come this way, and they have no body, so a blank line ends each request.
        pending = b""
        while received := self.request.recv(65536):
            *requests, pending = (pending + received).split(b"\r\n\r\n")
            for request in requests:
                self.server.requests.append(request.partition(b"\r\n")[0])
                time.sleep(self.server.delay)
                upstream.sendall(request + b"\r\n\r\n")


def _relay(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        _copy(source, sink)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


if sys.platform == "linux":
    import fcntl

    def _copy(source: socket.socket, sink: socket.socket) -> None:
        """The bytes stay in the kernel, which leaves the cores to what is being measured."""
        outlet, inlet = os.pipe()
        try:
            with suppress(PermissionError):  # a small pipe is only slower
                fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, CHUNK)
            while size := os.splice(source.fileno(), inlet, CHUNK):
                while size:
                    size -= os.splice(outlet, sink.fileno(), size)
        finally:
            os.close(outlet)
            os.close(inlet)

else:

    def _copy(source: socket.socket, sink: socket.socket) -> None:
        while received := source.recv(CHUNK):
            sink.sendall(received)


@contextmanager
def delaying(upstream_port: int, delay: float) -> Iterator[Proxy]:
    with Proxy(upstream_port, delay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
