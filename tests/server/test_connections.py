"""Clients that stall, clients that hog, and shutting down."""

import gzip
import json
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from onmt_ext import Translator
from tests.server.test_server import busy_server, queued
from tests.serving import answer, ask, serving

BODY = json.dumps([{"src": "犬"}]).encode()
HEAD = b"POST /translator/translate HTTP/1.1\r\nHost: localhost\r\n"
HEAD += b"Content-Length: %d\r\n\r\n" % len(BODY)
WITH_FEW_DESCRIPTORS = (
    "import resource, sys; from onmt_ext.cli.server import main\n"
    "resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)); main(sys.argv[1:])"
)


def begun(port, data):
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    client.sendall(data)
    return client


@contextmanager
def process_of(model):
    command = [sys.executable, "-c", WITH_FEW_DESCRIPTORS, "-model", model, "-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(re.search(r":(\d+)$", process.stderr.readline())[1])
        finally:
            process.kill()


def test_a_crowd_that_stalls_is_cleared_and_a_shutdown_answers_an_upload(radical_model):
    with process_of(radical_model) as (process, port), ExitStack() as stack:
        for index in range(150):
            stack.enter_context(begun(port, (HEAD + BODY)[: 20 if index % 2 else -3]))
        began = time.monotonic()
        assert ask(port, path="/translator/health")[0] == 200
        assert time.monotonic() - began < 10  # which is less than read_timeout
        stack.close()
        time.sleep(2.1)  # the crowd is forgotten

        upload, _idle = (stack.enter_context(begun(port, d)) for d in (HEAD + BODY[:5], b""))
        queued(port, [])
        process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        upload.sendall(BODY[5:])
        assert "狗" in upload.makefile("rb").read().decode()
        assert process.wait(10) == 0
        assert len(process.stderr.read().splitlines()) == 1  # the warning about the crowd


@pytest.mark.parametrize(("sent", "reply"), [(HEAD + BODY[:5], b"HTTP/1.1 408"), (HEAD[:20], b"")])
def test_a_client_that_stalls_is_cut_off(radical_model, sent, reply):
    with serving(Translator.load(radical_model), read_timeout=0.2) as port, begun(port, sent) as c:
        assert c.recv(12) == reply


def test_waiting_for_a_translation_is_not_stalling(radical_model):
    with busy_server(radical_model, read_timeout=0.1):  # which asserts that it is answered
        time.sleep(1.5)


def test_a_request_that_fills_the_queue_leaves_room_and_time_for_others(radical_model):
    with busy_server(radical_model, max_queue=2000) as (port, held):
        *large, refused = queued(port, [[{"src": "犬"}] * 2000] * 4)
        assert answer(refused)[0] == 429
        small = queued(port, [[{"src": "猫"}]] * 99)
        held.go.set()
        assert {answer(connection)[0] for connection in small + large} == {200}
    assert held.batches[1].count("猫") == 99 and len(held.batches[1]) < 1000


def test_a_body_must_be_compressed_as_it_says(radical_model, capfd):
    header = {"Content-Encoding": "gzip"}
    with serving(Translator.load(radical_model)) as port:
        assert ask(port, gzip.compress(BODY), **header)[1][0][0]["tgt"] == "狗"
        assert ask(port, b"this is not gzip", **header)[0] == 400
    assert "Traceback" not in capfd.readouterr().err
