"""A proxy that plays Claude's login service itself, and dials nothing.

Its argument is how many renewals it grants. Prints its port, and ends with its input.
"""

import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

grants = [{"access_token": "renewed", "refresh_token": "next-refresh", "expires_in": 28800}]
grants *= int(sys.argv[1])
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.path != "platform.claude.com:443":
            return self.send_error(403)
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with context.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        if not grants:
            return self.send_error(503)
        body = json.dumps({**grants.pop(), "scope": "user:inference"}).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
