"""The network between the autoscaler and the API server, which a scenario can cut, or make an HTTP proxy."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

# No name server knows this host, so only the proxy can reach it.
PROXIED_HOST = "cluster.invalid"


class Link(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port: int, is_proxy: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.target_port = target_port
        self.port = int(self.server_address[1])
        self.cut = False
        self.loses_replies = False  # a request gets through, and its connection closes in place of the answer
        self.is_proxy = is_proxy

    def environment(self) -> dict[str, str]:
        """The proxy's variables, with the stray comma that `NO_PROXY=$NO_PROXY,…` leaves."""
        if not self.is_proxy:
            return {}
        return {"HTTPS_PROXY": f"http://127.0.0.1:{self.port}", "NO_PROXY": ",127.0.0.1,.svc"}


class Relay(BaseRequestHandler):
    server: Link

    def accept_tunnel(self) -> bool:
        """Whatever is asked for, a tunnel only ever leads to the lab's API server."""
        head = b""
        while not head.endswith(b"\r\n\r\n") and (data := self.request.recv(4096)):
            head += data
        is_known = head.startswith(f"CONNECT {PROXIED_HOST}:443 ".encode())
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if is_known else b"HTTP/1.1 403 Forbidden\r\n\r\n")
        return is_known

    def handle(self) -> None:
        if self.server.is_proxy and not self.accept_tunnel():
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            other_end = {self.request: target, target: self.request}
            for end in other_end:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.server.cut:
                for end in select.select(list(other_end), [], [], 0.5)[0]:
                    data = end.recv(65536)
                    if not data or self.server.cut or (end is target and self.server.loses_replies):
                        return
                    other_end[end].sendall(data)
