"""boto3 uploads in another way over HTTPS than over HTTP."""

import base64
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from storage.bucket import Bucket, Location
from tests.support.stack import NETWORK, PAPER, raws
from tests.support.tls import certified


class _Strict(BaseHTTPRequestHandler):
    """Like Google Cloud Storage and OCI, it knows nothing of AWS's newer checksums."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        if self._is_plain():
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_intact = base64.b64decode(self.headers["Content-MD5"] or "") == hashlib.md5(body).digest()
            self.server.objects[self.path] = body
            self._reply(200 if is_intact else 400)

    def do_GET(self):
        if self._is_plain():
            self._reply(200, self.server.objects[self.path])

    def _is_plain(self):
        headers = str(self.headers).lower()
        if newer := [word for word in ("aws-chunked", "x-amz-trailer", "checksum") if word in headers]:
            self._reply(400, f"<Error><Code>NotImplemented</Code><Message>{newer}</Message></Error>".encode())
            # Unread, the body would reset the connection.
            self.rfile.read()
            self.close_connection = True
        return not newer

    def _reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_store_that_refuses_aws_chunked_uploads_is_written_and_read(tmp_path, monkeypatch):
    context, authority = certified(tmp_path)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(authority))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Strict) as server:
        server.socket, server.objects = context.wrap_socket(server.socket, server_side=True), {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            bucket = Bucket(Location("strict", f"https://127.0.0.1:{server.server_port}"), NETWORK.id)
            bucket.put(raws([PAPER]))
            assert bucket.get(PAPER.id) == PAPER.raw
        finally:
            server.shutdown()
