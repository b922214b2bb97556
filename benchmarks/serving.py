"""Requests a second, from clients that each send one sentence and wait for the answer."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp

from benchmarks.harness import ENVIRONMENT, PEER, Bench, Measure, program, report, take_turns
from benchmarks.setups import annotated
from benchmarks.translation import Decoding, trained
from onmt_ext.text.output import write_lines

_CLIENTS = 16
_SOAK = 20_000  # requests


class _Server(NamedTuple):
    port: int
    pid: int

    def ask(self, texts: Sequence[str]) -> list[str]:
        return asyncio.run(self._ask(texts))

    def resident_gb(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) * 1024 / 1e9

    async def _ask(self, texts: Sequence[str]) -> list[str]:
        url, waiting = f"http://127.0.0.1:{self.port}/translator/translate", enumerate(texts)
        answers = [""] * len(texts)

        async def client() -> None:
            async with aiohttp.ClientSession(raise_for_status=True) as session:
                for index, text in waiting:
                    async with session.post(url, json=[{"id": 0, "src": text}]) as response:
                        answers[index] = (await response.json())[0][0]["tgt"]

        await asyncio.gather(*(client() for _ in range(_CLIENTS)))
        return answers


def compare_serving(bench: Bench, work: str, job: Decoding) -> None:
    pipeline, (sources, _) = job.ours.pipeline(), job.held_out(bench)
    texts = {PEER: [annotated(pipeline(source)) for source in sources]}
    entry: dict[str, Any] = {"model": str(trained(bench, job.ours, job.training_steps).resolve())}
    options = {"beam_size": job.beam_size, "max_length": 100, "max_length_ratio": 0}
    options |= {"gpu": 0} if bench.gpu else {}
    features = {"n_src_feats": pipeline.config.feature_count}
    ours = options | {"split_length": 0}
    entries = {PEER: entry | {"opt": options, "load": True, "features": features}}
    for name in bench.precisions(training=False):
        entries[name], texts[name] = entry | {"opt": ours | {"precision": name}}, sources
    answers: dict[str, list[str]] = {}

    def measure(name: str) -> Measure:
        began = time.perf_counter()
        answers[name] = servers[name].ask(texts[name])
        return Measure(len(sources) / (time.perf_counter() - began), servers[name].resident_gb())

    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(running(bench.folder / "serving" / f"{name}.json", entry))
            for name, entry in entries.items()
        }
        for name, server in servers.items():
            server.ask(texts[name][: 2 * _CLIENTS])
        results = take_turns({name: partial(measure, name) for name in servers}, bench.rounds)
        sizes = []
        for _ in range(4):
            servers["fp32"].ask(list(islice(cycle(sources), _SOAK // 4)))
            sizes.append(f"{servers['fp32'].resident_gb():.3f}")

    theirs = [pipeline.detokenise(line.split(" ")) for line in answers.pop(PEER)]
    notes = {
        name: f"{sum(map(str.__eq__, lines, theirs))} of {len(lines)} as OpenNMT-py"
        for name, lines in answers.items()
    }
    notes["fp32"] += f"; GB after each {_SOAK // 4:,} more requests: {', '.join(sizes)}"
    report(work, "requests/s", results, {}, notes)


@contextmanager
def running(config: Path, entry: dict[str, Any]) -> Iterator[_Server]:
    """A server of this one model: OpenNMT-py's if the file is named after it, or else ours."""
    write_lines(config, [json.dumps({"models": [entry]})])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = program("onmt.bin.server") if config.stem == PEER else [*program("onmt_ext"), "server"]
    flags = ["--model_config", str(config), "--ip", "127.0.0.1", "--port", str(port)]
    with config.with_suffix(".log").open("w") as log:
        process = subprocess.Popen([*server, *flags], env=ENVIRONMENT, stdout=log, stderr=log)
    try:
        while not _is_listening(port):
            if process.poll() is not None:
                sys.exit(f"the server stopped; see {log.name}")
            time.sleep(0.1)
        yield _Server(port, process.pid)
    finally:
        process.terminate()
        process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
