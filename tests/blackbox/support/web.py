"""An HTTP server on loopback whose answers a test decides, faults included."""

import base64
import http.client
import http.server
import select
import socket
import ssl
import threading
import urllib.parse


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Request(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.server.seen.append(self.snapshot())
        self.body = self.read_body()
        self.server.answer(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = serve

    def snapshot(self):
        return {"method": self.command, "path": self.path, **dict(self.headers)}

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return bytes(body)

    def log_message(self, *unused):
        pass

    def reply(self, status, body=b"", headers=(), cut_at=None):
        headers = {"Content-Length": len(body), **dict(headers)}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut_at])
        self.close_connection = cut_at is not None

    def reply_range(self, data, cut_at=None):
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        self.reply(206 if start else 200, data[start:], span, cut_at)

    def has_login(self, login):
        if not login or self.headers["Authorization"] == basic(*login):
            return True
        self.reply(401, headers={"WWW-Authenticate": 'Basic realm="test"'})
        return False

    def ask(self, host, body=None):
        """Passes the request on, and returns the arguments for reply()."""
        body = self.body if body is None else body
        dropped = ("Expect", "Transfer-Encoding", "Content-Length")
        names = [name for name in self.headers if name not in dropped]
        headers = {name: ", ".join(self.headers.get_all(name)) for name in names}
        target = urllib.parse.urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        connection = http.client.HTTPConnection(host)
        connection.request(self.command, target, body, headers)
        with connection.getresponse() as answer:
            kept = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
            result = answer.status, answer.read(), kept
        connection.close()
        return result

    def tunnel(self, port):
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", port)) as far:
            other = {far: self.connection, self.connection: far}
            while data := (end := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[end].sendall(data)


class Server(http.server.ThreadingHTTPServer):
    """Serves `files` by path, unless `answer` is replaced."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Request)
        self.seen, self.files, self.login = [], {}, None
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"https://localhost:{self.server_port}" if tls else f"http://{self.host}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, request):
        path = urllib.parse.unquote(request.path).replace("/./", "/")
        if not request.has_login(self.login):
            return
        if path in self.files:
            request.reply_range(self.files[path])
        else:
            request.reply(404)

    def requests(self, method, part=""):
        return [one for one in self.seen if one["method"] == method and part in one["path"]]

    def stop(self):
        self.shutdown()
        self.server_close()
