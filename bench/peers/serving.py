"""`mmtctl serve`: its throughput, and how long a short request takes beside long ones."""

import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from statistics import median, quantiles

from peers.decoding import small_model
from peers.rig import Command, Rig, run

SHORT = json.dumps({"text": "Thank you, I will check that for you.", "source": "en"}).encode()
SHORT_REQUESTS = 30
PAUSE_SECONDS = 0.02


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


@contextmanager
def server(rig: Rig, *options: str) -> Iterator[str]:
    """The address of a server that ends with the block."""
    command: Command = [rig.programs / "mmtctl", "serve", "--listen=127.0.0.1:0", "--device=cpu"]
    command += ["--no-access-log", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().strip().removeprefix("http://")
        finally:
            process.terminate()


def throughput(rig: Rig) -> None:
    """Each caller sends a request as soon as it has its last answer."""
    bodies = requests(rig)
    print("\n| Callers | Requests a second | Median | 99th percentile |\n|---|---|---|---|")
    with server(rig, f"--model={small_model(rig)}") as address:
        caller = partial(call, address)
        for count in (1, 32):
            start = time.perf_counter()
            with ThreadPoolExecutor(count) as pool:
                shares = pool.map(caller, (rig.rounds * bodies[n::count] for n in range(count)))
                latencies = [latency for share in shares for latency in share]
            rate = len(latencies) / (time.perf_counter() - start)
            cuts = [1000 * cut for cut in quantiles(latencies, n=100)]
            print(f"| {count} | {rate:.0f} | {cuts[49]:.1f} ms | {cuts[98]:.1f} ms |")


def queued(address: str) -> int:
    with closing(HTTPConnection(address)) as connection:
        connection.request("GET", "/health")
        return int(json.load(connection.getresponse())["queued"])


def behind(address: str, others: list[bytes], hang_up: bool) -> list[float]:
    """The seconds of short requests that follow the others. Only those count that meet unfinished
    work, if the others leave any."""
    latencies: list[float] = []
    with ExitStack() as connections:
        for body in others:
            connection = connections.enter_context(closing(HTTPConnection(address)))
            connection.request("POST", "/translate", body)
        time.sleep(PAUSE_SECONDS)
        if hang_up:
            connections.close()
        is_busy = not hang_up and queued(address) > 0
        while len(latencies) < SHORT_REQUESTS and (not is_busy or queued(address) > 0):
            latencies += call(address, [SHORT])
            time.sleep(PAUSE_SECONDS)
    while queued(address) > 0:
        time.sleep(PAUSE_SECONDS)
    return latencies


def fairness(rig: Rig) -> None:
    texts = [json.loads(body)["turns"][-1]["text"] for body in requests(rig)]
    words = 50 * " ".join(texts).split()

    def turns(count: int, length: int) -> list[bytes]:
        spans = (words[n * 100 : n * 100 + length] for n in range(count))
        return [json.dumps({"text": " ".join(span), "source": "en"}).encode() for span in spans]

    batch = json.dumps([{"text": text, "source": "en"} for text in (2 * texts)[:1000]]).encode()
    loads = {
        "Nothing": ([], False),
        "64 turns of 500 words": (turns(64, 500), False),
        "10 turns of 150,000 words": (turns(10, 150_000), False),
        "10 turns that are refused, as over 1 MiB": (turns(10, 250_000), False),
        "4 batches of 1,000 turns": (4 * [batch], False),
        "64 turns of 500 words whose callers have gone": (turns(64, 500), True),
    }
    print("\n| A short request behind | Median | Ratio | 95th percentile | Slowest |")
    print("|---|---|---|---|---|")
    with server(rig, f"--model={small_model(rig)}") as address:
        times: dict[str, list[float]] = {name: [] for name in loads}
        for _ in range(rig.rounds):
            for name, (others, hang_up) in loads.items():
                times[name] += [1000 * seconds for seconds in behind(address, others, hang_up)]
    for name, own in times.items():
        ratio, tail = median(own) / median(times["Nothing"]), quantiles(own, n=20)[-1]
        print(
            f"| {name} | {median(own):.1f} ms | {ratio:.1f} | {tail:.1f} ms | {max(own):.1f} ms |"
        )
