"""`mmtctl serve`, with callers that each send a request as soon as they have their last answer."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from statistics import quantiles

from peers.decoding import small_model
from peers.rig import Command, Rig, run


def requests(rig: Rig) -> list[bytes]:
    """Each chat of BConTrasT's dev set, up to each of the agent's turns."""
    file = rig.data / "bcontrast/dev.json"
    chats = run([rig.programs / "mmtctl", "data", "convert", file, "--format=bcontrast"]).output
    return [
        json.dumps({"turns": turns[: at + 1]}).encode()
        for turns in (json.loads(chat)["turns"] for chat in chats.removesuffix("\n").split("\n"))
        for at, turn in enumerate(turns)
        if turn["language"] == "en"
    ]


def call(address: str, bodies: list[bytes]) -> list[float]:
    """The seconds that each request took."""
    connection, latencies = HTTPConnection(address), []
    for body in bodies:
        start = time.perf_counter()
        connection.request("POST", "/translate", body)
        response = connection.getresponse()
        answer = response.read()
        latencies.append(time.perf_counter() - start)
        if response.status != HTTPStatus.OK:
            raise RuntimeError(answer.decode())
    return latencies


def serve(rig: Rig) -> None:
    bodies = requests(rig)
    command: Command = [rig.programs / "mmtctl", "serve", "--listen=127.0.0.1:0", "--device=cpu"]
    command += ["--model", small_model(rig)]
    print("\n| Callers | Requests a second | Median | 99th percentile |\n|---|---|---|---|")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            caller = partial(call, server.stdout.readline().strip().removeprefix("http://"))
            for count in (1, 32):
                start = time.perf_counter()
                with ThreadPoolExecutor(count) as pool:
                    shares = pool.map(caller, (rig.rounds * bodies[n::count] for n in range(count)))
                    latencies = [latency for share in shares for latency in share]
                rate = len(latencies) / (time.perf_counter() - start)
                cuts = [1000 * cut for cut in quantiles(latencies, n=100)]
                print(f"| {count} | {rate:.0f} | {cuts[49]:.1f} ms | {cuts[98]:.1f} ms |")
        finally:
            server.terminate()
