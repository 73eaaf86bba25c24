"""Clients and proxies as they are in production, against a real server."""

import json
import re
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urljoin

import httpx
import psutil
import pytest

from fairtail_service.api import limits
from tests.support.calls import ok, refused
from tests.support.servers import OwnServer, program, spare_port

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
JAVA_CLIENT = """
import java.net.URI;
import java.net.http.*;

class Post {
    public static void main(String[] given) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(given[0]))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(given[1])).build();
        var client = HttpClient.newHttpClient();
        for (int time = 0; time < 2; time++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location /shop/ {{ proxy_pass {upstream}/; proxy_redirect off; }}
        location / {{ return 404; }}
    }}
}}
"""


@pytest.fixture
def server(start_server, shop_home):
    server = start_server(shop_home, "--no-worker")
    yield server
    assert "Traceback" not in server.log.read_text()


def connect(server, first=b""):
    link = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60)
    link.sendall(first)
    return link


def until_closed(link):
    with link, link.makefile("rb") as stream:
        return stream.read()


def test_lists_in_one_packet_are_those_of_the_usual_way_and_keep_their_order(server):
    get = b"GET /recommend/u%d-0?preview=true HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: r\r\n"
    # An answer that closes the connection goes the usual way.
    asked = [get % 0, get % 1, HEALTH, get % 0 + b"Connection: close\r\n"]
    stream = until_closed(connect(server, b"\r\n".join([*asked, b""])))
    quick, other, _, usual = re.sub(rb"date: .*\r\n", b"", stream).split(b"HTTP/1.1 200 OK\r\n")[1:]
    assert quick == usual.replace(b"connection: close\r\n", b"")
    assert b'"user_id":"u1-0"' in other and stream.count(b"\r\ndate: ") == 4


def test_clients_that_offer_http2_can_post(server, tmp_path):
    url, batch = f"{server.url}/events", json.dumps([{"user_id": "ann", "item_id": "tea"}] * 2000)
    curl = [program("curl"), "--silent", "--noproxy", "*", "--http2", "--json", batch]
    (tmp_path / "Post.java").write_text(JAVA_CLIENT)
    for command in (
        [*curl, url, url],
        [*curl, "--header", "Transfer-Encoding: chunked", url, url],
        [program("java"), tmp_path / "Post.java", url, batch],
    ):
        answers = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert answers.count('"accepted":2000') == 2, answers


def test_heavy_requests_are_refused_and_take_little_memory(server):
    def peak_memory():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10

    before = peak_memory()
    line = b"X-Filler: %s\r\n"
    for filler in (line % b"a" * 2_500_000, line % (b"a" * (32 << 20)), line % b"a" * 11_000):
        answer = until_closed(connect(server, HEALTH + filler + b"\r\n"))
        assert answer.startswith(b"HTTP/1.1 431") and b"128 KiB" in answer
    endless_trailer = POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + line % b"a" * 500_000
    assert until_closed(connect(server, endless_trailer)).startswith(b"HTTP/1.1 431")
    assert peak_memory() - before < 50 << 20
    ok(server.http.get("/healthz", headers={"X-Filler": "a" * (limits.HEAD_BYTES - 1000)}))

    unknown = {f"{number:x}": 0 for number in range(700_000)}
    for path in ("/recommend", "/events"):
        assert "no such name" in refused(server.http.post(path, json=unknown), 422)
    refused(server.http.post("/retrain", json={"type_weights": unknown}), 413)
    assert peak_memory() - before < 300 << 20


def test_silent_connections_are_closed_and_idle_ones_are_kept(server):
    idle, blank = connect(server, HEALTH + b"\r\n"), connect(server, HEALTH + b"\r\n")
    for link in (idle, blank):
        while b"ok" not in link.recv(1000):
            pass
    blank.sendall(b"\r\n")
    silent = [
        connect(server),
        connect(server, HEALTH),
        connect(server, POST + b"Content-Length: 99\r\n\r\n{"),
    ]
    with connect(server, HEALTH) as dripping, pytest.raises(ConnectionError):
        for _ in range(300):
            dripping.sendall(b"X-Drip: a\r\n")
            time.sleep(0.2)
    assert [until_closed(link) for link in (*silent, blank)] == [b""] * 4
    idle.sendall(HEALTH + b"Connection: close\r\n\r\n")
    assert until_closed(idle).startswith(b"HTTP/1.1 200")


def test_docs_and_redirects_work_under_a_proxys_prefix(server, tmp_path, browser, request):
    port = spare_port()
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, upstream=server.url))
    base = f"http://127.0.0.1:{port}/shop/"
    proxy = OwnServer(
        [program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"],
        base,
        lambda _: socket.create_connection(("127.0.0.1", port)).close(),
        psutil.signal.SIGTERM,
    )
    proxy.start()
    request.addfinalizer(proxy.stop)

    page = browser.new_page()
    page.goto(base + "docs")
    page.get_by_text("/healthz").click()
    page.get_by_text("Try it out").click()
    with page.expect_response(base + "healthz") as tried:
        page.get_by_text("Execute").click()
    assert tried.value.ok

    with httpx.Client(trust_env=False) as http:
        for path, target in [
            ("weights/", "weights"),
            ("metrics/bias/?tag=a", "metrics/bias?tag=a"),
        ]:
            location = http.get(base + path).headers["Location"]
            public = "https://shop.example/shop/"
            assert urljoin(public + path, location) == public + target
