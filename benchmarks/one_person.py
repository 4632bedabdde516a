"""How soon `pbig up` is ready, its memory, and how long one person waits for each answer.

A wait runs from sending the answer to having the next query's images and the estimate.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil


def waits(http: httpx.Client, answers: int) -> list[float]:
    view = http.post("/v1/sessions", json={"model": "faces"}).raise_for_status().json()
    http.headers["Authorization"] = f"Bearer {view['token']}"
    rng, seconds = random.Random(0), []
    with ThreadPoolExecutor(3) as browser:
        for _ in range(answers):
            answer = {"query_id": view["query"]["id"], "choice": rng.choice([0, 1, "equal"])}
            started = time.perf_counter()
            reply = http.post(f"/v1/sessions/{view['id']}/answers", json=answer)
            view = reply.raise_for_status().json()
            urls = [*view["query"]["images"], view["estimate"]["image"]]
            for image in browser.map(http.get, urls):
                image.raise_for_status()
            seconds.append(time.perf_counter() - started)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=300)
    parser.add_argument("--port", default="7344")
    parser.add_argument("--redis", metavar="URL")
    options = parser.parse_args()
    command = [sys.executable, "-m", "pbig_cli", "up", "--no-browser", "--port", options.port]
    command += ["--redis", options.redis] if options.redis else []

    started = time.perf_counter()
    with TemporaryDirectory() as home:
        up = psutil.Popen(command, env=os.environ | {"PBIG_HOME": home}, stdout=subprocess.PIPE)
        try:
            if b"ready" not in up.stdout.readline():
                sys.exit("pbig up didn't start")
            print(f"ready after {time.perf_counter() - started:.1f} s")
            with httpx.Client(base_url=f"http://127.0.0.1:{options.port}") as http:
                p50, p95 = 1000 * np.quantile(waits(http, options.answers), [0.5, 0.95])
            print(f"wait over {options.answers} answers: p50 {p50:.0f} ms, p95 {p95:.0f} ms")
            memory = sum(process.memory_info().rss for process in [up, *up.children(True)])
            print(f"resident memory of all processes: {memory / 1e9:.2f} GB")
        finally:
            up.terminate()
            up.wait()


if __name__ == "__main__":
    main()
