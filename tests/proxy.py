"""An HTTP and SOCKS 5 proxy on loopback, which takes every host to be this machine."""

import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.hosts, self.ports = [], set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        first = self.rfile.read(1)
        host, port, to_client, to_site = self._socks() if first == b"\x05" else self._http(first)
        self.server.hosts.append(host)
        if port not in self.server.ports:
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", port)) as site:
            self.wfile.write(to_client)
            site.sendall(to_site)
            threading.Thread(target=_relay, args=(self.request, site), daemon=True).start()
            _relay(site, self.request)

    def _socks(self):
        self.rfile.read(self.rfile.read(1)[0])
        self.wfile.write(b"\x05\x00")
        host = self.rfile.read(self.rfile.read(5)[4]).decode()
        return host, int.from_bytes(self.rfile.read(2)), b"\x05\x00\x00\x01" + bytes(6), b""

    def _http(self, first):
        method, target, _ = (first + self.rfile.readline()).decode().split()
        headers = b"".join(iter(self.rfile.readline, b"\r\n"))
        if method == "CONNECT":
            url = urlsplit(f"//{target}")
            return url.hostname, url.port, b"HTTP/1.1 200 OK\r\n\r\n", b""
        url = urlsplit(target)
        line = f"{method} {target.partition(url.netloc)[2]} HTTP/1.1\r\n".encode()
        return url.hostname, url.port, b"", line + headers + b"\r\n"


def _relay(source, destination):
    with suppress(OSError):
        while data := source.recv(65536):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)
