"""The network between the autoscaler and the API server, which a scenario can cut."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Link(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.target_port = target_port
        self.port = int(self.server_address[1])
        self.cut = False


class Relay(BaseRequestHandler):
    server: Link

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            other_end = {self.request: target, target: self.request}
            for end in other_end:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.server.cut:
                for end in select.select(list(other_end), [], [], 0.5)[0]:
                    data = end.recv(65536)
                    if not data or self.server.cut:
                        return
                    other_end[end].sendall(data)
