"""git's own HTTP server, behind a password, on loopback."""

import base64
import contextlib
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.programs import program

TOKEN = "a-secret-token"


class Push(NamedTuple):
    at: float
    size: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self._body()
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"git:{TOKEN}".encode()).decode():
            return self._reply(401, ['WWW-Authenticate: Basic realm="git"'], b"")
        path, _, query = self.path.partition("?")
        if path.endswith("/git-receive-pack") and body != b"0000":
            self.server.pushes.append(Push(time.monotonic(), len(body)))
        cgi = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query, "REMOTE_USER": "git"}
        cgi |= {"GIT_PROJECT_ROOT": str(self.server.folder), "GIT_HTTP_EXPORT_ALL": "1"}
        cgi |= {"CONTENT_TYPE": self.headers["Content-Type"] or "", "PATH": os.environ["PATH"]}
        output = subprocess.run([program("git"), "http-backend"], input=body, env=cgi, capture_output=True)
        headers, _, content = output.stdout.partition(b"\r\n\r\n")
        return self._reply(200, headers.decode().splitlines(), content)

    do_GET = do_POST

    def _body(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:size]
            if not size:
                break
        return body

    def _reply(self, status, headers, content):
        self.send_response(status)
        for header in (*headers, f"Content-Length: {len(content)}"):
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def bare_repository(path):
    subprocess.run([program("git"), "init", "-q", "--bare", "--initial-branch=main", path], check=True)
    return path


@contextlib.contextmanager
def git_server(repository, tls=None, pushes=None):
    """`tls` is a server's context. Each push that arrives is added to `pushes`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder = repository.parent
        server.pushes = [] if pushes is None else pushes
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/{repository.name}"
        finally:
            server.shutdown()


def refuse(repository, script):
    """Has a shell script judge each push, whose ends are $old and $new. None takes the script away."""
    hook = repository / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nwhile read old new ref; do\n{script or ':'}\ndone\n", encoding="utf-8")
    hook.chmod(0o755)


def everything_in(repository, *which):
    """The contents of every object, or with `--all` of those in any commit."""
    git = [program("git"), "-C", repository]
    if not which:
        return subprocess.check_output([*git, "cat-file", "--batch-all-objects", "--batch"])
    return subprocess.check_output([*git, "log", "--patch", "--text", *which])
