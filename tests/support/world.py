"""A repository and a web server to make claims about, and a second server that nothing may reach."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pygit2

_BY = pygit2.Signature("Test", "test@example.invalid", 1_700_000_000, 0)
API = {
    "version": "2.10",
    "open": True,
    "rate": 0.5,
    "items": [{"name": "pump", "count": 1}],
    "owner": None,
    "a/b": 3,
}


def make_repository(folder):
    """Gives its three commits' hashes."""
    git, hashes = pygit2.init_repository(folder, initial_head="main"), []
    changes = {
        "Add the pump": {
            "README.md": "# Pump\nIt retries 3 times.\n",
            "old.txt": "old\n",
            "src/pump.py": "RETRIES = 3\n",
        },
        "Retry more often": {"src/pump.py": "RETRIES = 30\nTIMEOUT_S = 2.5\n"},
        "Remove the old notes": {"old.txt": None},
    }
    for message, files in changes.items():
        for name, text in files.items():
            if text is None:
                git.index.remove(name)
            else:
                git.index.add(pygit2.IndexEntry(name, git.create_blob(text), pygit2.GIT_FILEMODE_BLOB))
        git.index.add(pygit2.IndexEntry("link", git.create_blob("../secret.txt"), pygit2.GIT_FILEMODE_LINK))
        hashes.append(str(git.create_commit("HEAD", _BY, _BY, message, git.index.write_tree(), hashes[-1:])))
    git.create_tag("v1.0", hashes[0], pygit2.GIT_OBJECT_COMMIT, _BY, "First")
    for file in (folder / "untracked.txt", folder.parent / "secret.txt"):
        file.write_text("hunter2")
    return hashes


@contextlib.contextmanager
def serving(pages):
    """A page is a status, and a body or where it redirects. The server lists its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def setup(self):
            super().setup()
            server.connections += 1

        def do_GET(self):
            server.requests.append((self.command, self.path))
            server.reach(self.path)
            status, content = pages.get(self.path, (404, "no such page"))
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                if 300 <= status < 400:
                    self.send_header("Location", content)
                self.end_headers()
                self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.connections, server.reach = [], 0, lambda _: None
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
