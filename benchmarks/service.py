"""Time the service against its targets: a browser's search, the cost of HTTP, 16 clients, and the subject list.

    python -m benchmarks.service [SECTION...] [--gallery DIRECTORY] [--large DIRECTORY] [--seconds 120]

Without --gallery, one of 10,000 distractors is made from synthetic fingers. The subject list is timed on --large, by
default the same. Probes are synthetic. The load section enrols one subject and removes it; no casework is left behind.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np

import ridgeflow as rf
from benchmarks import distractors
from benchmarks.data import ResultRow
from ridgeflow.casework.tokens import generate_secret
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.extraction.records import extract_record, single_prints
from ridgeflow.formats.images import encode_image
from ridgeflow.formats.prints import decode_prints
from ridgeflow.runtime.thread_pool import get_worker_count
from ridgeflow.synthesis.fingers import generate_finger
from ridgeflow.synthesis.impressions import simulate_impression
from ridgeflow.synthesis.marks import Source, simulate_mark

CLIENTS = 16
SUBJECT = "enrolled by the service benchmark"
ENROLMENT_PAUSE = 0.5  # seconds


class Service(NamedTuple):
    address: str
    token: str
    process: int

    def client(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=self.address, headers=headers, timeout=600, trust_env=False)

    def memory(self) -> float:
        """Its own megabytes, without the gallery's mapped files."""
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{self.process}/status").read_text())[1]) / 1024


@contextmanager
def start_service(gallery: Path) -> Iterator[Service]:
    token = generate_secret()
    with tempfile.TemporaryDirectory(dir=gallery.absolute().parent) as casework:  # on the same disk
        command = [sys.executable, "-m", "ridgeflow", "serve", gallery, "--port", "0", "--casework", casework]
        environment = os.environ | {"RIDGEFLOW_TOKEN": token}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
            try:
                address = re.search(r"http://\S+", process.stdout.readline() + process.stdout.readline())[0]
                yield Service(address, token, process.pid)
            finally:
                process.terminate()


@cache
def encode_scan(seed: int) -> bytes:
    return encode_image(simulate_impression(generate_finger(seed), 0, rolled=True).image, "png")


def encode_latent(seed: int) -> bytes:
    impression = simulate_impression(generate_finger(seed), 1)
    created = simulate_mark(np.random.default_rng(seed), Source(impression.image.pixels, impression.mask), severity=0.5)
    return encode_image(rf.FingerImage(created.pixels), "png")


def search_in_python(gallery: rf.Gallery, file: bytes) -> object:
    return gallery.search(extract_record(single_prints(decode_prints(file))[0])).as_json("probe")


def search_over_http(client: httpx.Client, file: bytes) -> int:
    return client.post("/api/search", files={"file": ("probe", file)}).status_code


def measure_call(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure_browser(gallery: rf.Gallery, service: Service, options: argparse.Namespace) -> Iterator[ResultRow]:
    """In Chromium on this machine, from handing the page a simulated latent until its candidates are listed."""
    from playwright.sync_api import sync_playwright

    files, seconds = [encode_latent(seed) for seed in range(options.repeats // 4)], []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=shutil.which("chromium")) as app:
        page = app.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{service.address}#token={service.token}")
        for file in files:
            page.get_by_role("link", name="Casework").click()
            page.get_by_text("Drop a mark here").wait_for()
            start = time.perf_counter()
            page.locator("[type=file]").set_input_files({"name": "mark.png", "mimeType": "image/png", "buffer": file})
            page.evaluate(_WAIT_FOR_CANDIDATES)
            seconds.append(time.perf_counter() - start)
    measured = f"{median(seconds):.2f} s (first {seconds[0]:.2f}, slowest of {len(seconds)} {max(seconds):.2f})"
    yield ResultRow(f"Drop to candidates, {len(gallery):,} enrolled", measured, "2 s with 10,000", median(seconds) <= 2)


# Playwright's own waiting polls up to half a second apart.
_WAIT_FOR_CANDIDATES = """() => new Promise((done, fail) => {
    setInterval(() => document.querySelector(".candidates .list button") && done(), 10);
    setTimeout(fail, 60000, "no candidates");
})"""


def measure_overhead(gallery: rf.Gallery, service: Service, options: argparse.Namespace) -> Iterator[ResultRow]:
    """A PNG's bytes to candidates, in Python and through `POST /api/search` in turn."""
    with service.client() as client:
        search_in_python(gallery, encode_scan(0))
        if search_over_http(client, encode_scan(0)) != 200:
            raise rf.RidgeflowError("the service refuses the search")
        files = [encode_scan(seed % 4) for seed in range(options.repeats)]
        pairs = [
            (measure_call(search_in_python, gallery, file), measure_call(search_over_http, client, file))
            for file in files
        ]
    extra = 1000 * median(http - python for python, http in pairs)
    yield ResultRow(
        f"Search in Python, {len(gallery):,} enrolled", f"{1000 * median(pair[0] for pair in pairs):.1f} ms"
    )
    yield ResultRow(f"More over HTTP, median of {len(pairs)}", f"{extra:.1f} ms", "10 ms", extra <= 10)


def measure_load(gallery: rf.Gallery, service: Service, options: argparse.Namespace) -> Iterator[ResultRow]:
    """16 clients search while another enrols twice a second. The library does the same with one thread a core."""
    (record,), memory, numbers = decode_prints(encode_scan(9)), [], count()
    files = [encode_scan(seed) for seed in range(4)]

    def encode_new_print() -> bytes:
        pixels = record.image.pixels.copy()
        pixels[0, :4] = list(next(numbers).to_bytes(4))
        return encode_image(rf.FingerImage(pixels), "png")

    def enrol_in_python() -> int:
        gallery.add(SUBJECT, decode_prints(encode_new_print())[0])
        return 200

    def enrol_over_http() -> int:
        memory.append(service.memory())
        return (
            clients[-1]
            .post("/api/prints", files={"file": ("print", encode_new_print())}, data={"subject": SUBJECT})
            .status_code
        )

    clients = [service.client() for _ in range(CLIENTS + 1)]
    search_in_python(gallery, files[0])
    try:
        threads = [lambda file: bool(search_in_python(gallery, file)) * 200] * get_worker_count()
        library, _ = _generate_load(threads, enrol_in_python, files, options.seconds)
        searchers = [lambda file, client=client: search_over_http(client, file) for client in clients[:-1]]
        served, statuses = _generate_load(searchers, enrol_over_http, files, options.seconds)
    finally:
        gallery.remove(SUBJECT)
    early, late = (median(part) for part in np.array_split(np.repeat(memory, 4), 4)[1::2])
    yield ResultRow(
        f"Statuses in {options.seconds:g} s", str(dict(statuses)), "200 or 429", set(statuses) <= {200, 429}
    )
    measured = f"{served:.1f} against {library:.1f}: {served / library:.0%}"
    yield ResultRow("Searches a second, against the library's", measured, "85%", served >= 0.85 * library)
    yield ResultRow(
        "Memory, second and last quarter", f"{early:.0f} MB, {late:.0f} MB", "within 5%", late <= 1.05 * early
    )


def _generate_load(
    searchers: list[Callable[[bytes], int]], enrol: Callable[[], int], files: list[bytes], seconds: float
) -> tuple[float, Counter[int]]:
    """Successful searches a second, and how often each status came."""

    def repeat(function: Callable[[bytes], int], pause: float) -> list[int]:
        statuses, probes = [], cycle(files)
        while (now := time.perf_counter()) < start + seconds:
            statuses.append(function(next(probes)))
            time.sleep(max(0, now + (1 if statuses[-1] == 429 else pause) - time.perf_counter()))
        return statuses

    start = time.perf_counter()
    with ThreadPoolExecutor(len(searchers) + 1) as pool:
        enrolled = pool.submit(repeat, lambda _: enrol(), ENROLMENT_PAUSE)
        searched = Counter(status for each in pool.map(repeat, searchers, cycle([0])) for status in each)
        rate = searched[200] / (time.perf_counter() - start)
    return rate, searched + Counter(enrolled.result())


def measure_subjects(gallery: rf.Gallery, service: Service, options: argparse.Namespace) -> Iterator[ResultRow]:
    """Pages of 50 from `GET /api/subjects`: the first, some from within, and some by prefix."""
    first, seconds = gallery.subjects(limit=1)[0].subject, []
    starts = [first[:length] + digit for length in range(min(len(first), 9)) for digit in "159cf"]
    with service.client() as client:
        for query in [{}, *({name: start} for start in starts for name in ("after", "prefix"))]:
            seconds.append(
                measure_call(lambda query=query: client.get("/api/subjects", params=query).raise_for_status())
            )
    measured = f"{1000 * median(seconds):.1f} ms (slowest of {len(seconds)} {1000 * max(seconds):.0f})"
    yield ResultRow(f"A page, {len(gallery):,} enrolled", measured, "200 ms with 1,000,000", max(seconds) <= 0.2)


SECTIONS = {
    "browser": measure_browser,
    "overhead": measure_overhead,
    "load": measure_load,
    "subjects": measure_subjects,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"by default all: {', '.join(SECTIONS)}")
    parser.add_argument("--gallery", type=Path, help="an existing gallery, of 10,000 prints for the targets")
    parser.add_argument("--large", type=Path, help="an existing gallery of a million prints, for the subject list")
    parser.add_argument("--seconds", type=float, default=120, help="of load on the library, and again on the service")
    parser.add_argument("--repeats", type=int, default=40, help="searches to time; in the browser a quarter of them")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        if options.gallery is None:
            options.gallery = Path(scratch) / "gallery"
            with rf.Gallery(options.gallery) as gallery:
                gallery.add_many(islice(distractors.generate_items(distractors.build_synthetic_donors()), 10_000))
        for name in options.sections or SECTIONS:
            path = options.large if name == "subjects" and options.large else options.gallery
            with rf.Gallery(path, create=False) as gallery, start_service(path) as service:
                rows = SECTIONS[name](gallery, service, options)
                cells = [(*row[:3], {None: "", True: "yes", False: "NO"}[row.met]) for row in rows]
            table = format_markdown_table(("Figure", "Measured", "Target", "Met"), cells)
            print(f"### {name}\n\n{SECTIONS[name].__doc__}\n\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
