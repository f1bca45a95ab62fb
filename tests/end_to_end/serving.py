"""Starts gpuwhy serve on loopback, and asks it as a browser would."""

import http.client
import json
import re
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from harness import BUILD, GPUWHY


def need_web_interface():
    if not (BUILD / "web/app.js").stat().st_size:
        pytest.skip("the build has no web interface")


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    def __init__(self, process):
        self.process = process
        self.banner = "".join(process.stdout.readline() for _ in range(5))
        assert "token=" in self.banner, process.stderr.read()
        self.url = re.search(r"http\S+", self.banner)[0]
        self.port = int(re.search(r"-L (\d+):", self.banner)[1])
        self.is_plain = "--http" in process.args
        self.origin = f"{'http' if self.is_plain else 'https'}://localhost:{self.port}"
        self.cookie = None
        self.trusted = next(Path("state").glob("gpuwhy/*.pem"), "given.pem")

    def connect(self):
        if self.is_plain:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        context = ssl.create_default_context(cafile=self.trusted)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=20, context=context)

    def ask(self, path, body=None, **headers):
        """A header that is None is left out."""
        usual = {"Host": f"localhost:{self.port}", "Cookie": self.cookie}
        if body is not None:
            usual["Origin"] = self.origin
        sent = {k.replace("_", "-"): v for k, v in (usual | headers).items() if v is not None}
        connection = self.connect()
        text = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, text, sent)
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        connection.close()
        return answer

    def log_in(self, url=None):
        parts = urlsplit(url or self.url)
        answer = self.ask(f"{parts.path}?{parts.query}")
        if answer.status == 200:
            self.cookie = answer.headers["Set-Cookie"].split(";")[0]
        return answer

    def of_result(self, part, result="result", **query):
        while True:
            answer = self.ask(f"/api/result/{part}?{urlencode({'result': result} | query)}")
            if answer.status != 202:
                return answer


@contextmanager
def serving(*flags, logged_in=True):
    need_web_interface()
    if not (BUILD / "lib/gpuwhy/gpuwhy-serve").exists():
        pytest.skip("the build has no server")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(Path("state").resolve()))
        with subprocess.Popen(
            [GPUWHY, "serve", *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                server = Server(process)
                if logged_in:
                    assert server.log_in().status == 200
                yield server
            finally:
                process.terminate()
                assert process.wait(20) == 0
