"""Puts ClickHouse's embedded engine, which can't listen by itself, behind a small part of its HTTP interface.

It prints its port, and ends when its standard input does.
"""

import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

session = Session(sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        settings = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            status, answer = 200, insert(settings, body) if "query" in settings else ask(settings, body)
        except Exception as error:
            status, answer = 500, str(error).encode()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


def insert(settings: dict[str, str], rows: bytes) -> bytes:
    statement, form = settings.pop("query").split(" FORMAT ")
    clause = ", ".join(f"{name} = '{value}'" for name, value in settings.items())
    with session.send_insert(f"{statement} SETTINGS {clause}", form) as inserter:
        inserter.append(rows)
        inserter.finish()
    return b""


def ask(settings: dict[str, str], statements: bytes) -> bytes:
    parameters = {name.removeprefix("param_"): value for name, value in settings.items()}
    return session.query(statements.decode(), "JSONEachRow", params=parameters).bytes()


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
os._exit(0)
