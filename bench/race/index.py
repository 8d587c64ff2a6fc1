"""usage: index.py PORT FOLDER

Serves a folder of wheels as PyPI would: with checksums, and with each wheel's metadata beside it.
"""

import contextlib
import hashlib
import re
import sys
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[2])
PAGES: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        page, file = PAGES.get(self.path), FOLDER / Path(self.path).name
        if not page and not file.is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Cache-Control", "max-age=600")
        self.send_header("Content-Length", str(len(page) if page else file.stat().st_size))
        self.end_headers()
        if page:
            self.wfile.write(page)
        else:
            with file.open("rb") as content, contextlib.suppress(ConnectionError):
                self.connection.sendfile(content)


def add(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        metadata = PAGES[f"/files/{wheel.name}.metadata"] = archive.read(min(names, key=len))
    with wheel.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    project = re.sub(r"[_.]+", "-", wheel.name.split("-")[0]).lower()
    PAGES[f"/simple/{project}/"] = (
        f'<!DOCTYPE html><a href="/files/{wheel.name}#sha256={checksum}" '
        f'data-core-metadata="sha256={hashlib.sha256(metadata).hexdigest()}">{wheel.name}</a>'
    ).encode()


if __name__ == "__main__":
    for path in FOLDER.glob("*.whl"):
        add(path)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
