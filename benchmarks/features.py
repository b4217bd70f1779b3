"""Time every feature through Python, the command line and HTTP, at a usual size and at ten times that. Needs Linux.

    python -m benchmarks.features [WORD...] [--way python|command|http]

With words, only the rows whose names hold one of them are run. All the data is synthetic. A first run may include
compilation, so run it twice after installing.

Each cell has the wall-clock time, the fastest of up to three runs, and the peak memory: what a warm Python call adds,
that of a command's whole process, or all that the service holds. `duplicates` and `dictionary build` grow faster than
their input by their nature.
"""

import argparse
import ctypes
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import cache, partial
from io import StringIO
from itertools import count
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx

import ridgeflow as rf
from benchmarks import inputs
from benchmarks.inputs import allocate_path, create_latent, create_scan, create_scans, embed_in_page
from benchmarks.process import RIDGEFLOW, measure_process
from benchmarks.service import Service, start_service
from ridgeflow.cli.app import app
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.types.flow_methods import FLOW_METHODS

INTERFACES = {"python": "Python", "command": "Command", "http": "HTTP"}
GALLERY = 1000  # prints, where the gallery's size is not what grows
RUNS, TIME_BUDGET_SECONDS = 3, 0.6  # the fastest of so many runs counts, or of as many as begin within these seconds


class Job(NamedTuple):
    """One task through each interface. Without `python`, the command's own function is called in this process.

    `http` is given a client of a service on a copy of the gallery `served`.
    """

    command: Sequence[object]
    python: Callable[[], object] | None = None
    http: Callable[[httpx.Client], object] | None = None
    served: Path | None = None


def _post(client: httpx.Client, route: str, path: Path, **fields: object) -> Any:
    return client.post(f"/api/{route}", files={"file": (path.name, path.read_bytes())}, data=fields).json()


def _upload_latent(client: httpx.Client, path: Path) -> str:
    """Return the URL of the file's first latent, in a new case."""
    return f"/api/marks/{_post(client, 'marks', path, case=allocate_path().name)['marks'][0]['id']}"


def _analyse(client: httpx.Client, path: Path, **markup: object) -> None:
    address = _upload_latent(client, path)
    client.put(f"{address}/markup", json=client.get(f"{address}/markup").json() | {"markup": markup})
    client.get(f"{address}/analysis")


def _bind_gallery(gallery: Path, function: Callable[[rf.Gallery], object]) -> Callable[[], None]:
    def open_and_call() -> None:
        with rf.Gallery(gallery) as prints:
            function(prints)

    return open_and_call


def _extract(path: Path, latent: bool | None = None) -> rf.Template:
    return rf.extract(rf.read_image(path), latent)


def build_read_job(path: Path, target: str) -> Job:
    return Job(
        ["convert", path, allocate_path(target)], partial(rf.read_prints, path), partial(_upload_latent, path=path)
    )


def build_extraction_job(path: Path, latent: bool) -> Job:
    command = ["convert", path, allocate_path(".rft"), *["--latent"] * latent]
    return Job(command, partial(_extract, path, latent), partial(_analyse, path=path, latent=latent))


def build_flow_job(method: str, times: int) -> Job:
    path = embed_in_page(create_latent(), times)
    command = ["enhance", path, "-o", allocate_path(".png"), "--method", method, "--flow", allocate_path(".png")]
    python = lambda: rf.estimate_flow(rf.read_image(path), method)  # noqa: E731
    return Job(command, python, partial(_analyse, path=path, latent=True, method=method))


def build_enhancement_job(times: int) -> Job:
    path = embed_in_page(create_latent(), times)
    return Job(
        ["enhance", path, "-o", allocate_path(".png")],
        lambda: rf.write_image(rf.enhance(rf.read_image(path)), allocate_path(".png")),
    )


def build_comparison_job(a: Path, b: Path, load: Callable[[Path], rf.Template]) -> Job:
    return Job(["compare", a, b], lambda: rf.compare(load(a), load(b)))


def build_conversion_job(prints: int, format: str) -> Job:
    path, target = inputs.create_card(prints, "bmp"), allocate_path(f".{format}")
    return Job(["convert", path, target], lambda: rf.write_image(rf.read_image(path), target))


def build_enrolment_job(files: int) -> Job:
    paths, target = create_scans(files), allocate_path()
    return Job(
        ["enroll", target, *paths],
        _bind_gallery(target, lambda gallery: gallery.add_many((path.stem, rf.read_image(path)) for path in paths)),
        lambda client: [_post(client, "prints", path, subject=target.name) for path in paths],
        inputs.create_gallery(2),
    )


def build_search_job(prints: int, paths: Sequence[Path]) -> Job:
    directory = inputs.create_gallery(prints)
    python = _bind_gallery(directory, lambda gallery: gallery.search_many(map(_extract, paths)))
    return Job(
        ["search", directory, *paths], python, lambda client: [_post(client, "search", p) for p in paths], directory
    )


def build_report_job(probes: int) -> Job:
    paths = [create_scan(0, impression_number) for impression_number in range(1, probes + 1)]

    def http(client: httpx.Client) -> None:
        for address in (_upload_latent(client, path) for path in paths):
            client.post(f"{address}/searches")
            client.get(f"{address}/report")

    return Job(["search", inputs.create_gallery(GALLERY), *paths, "--report", allocate_path(".html")], None, http)


def build_person_job(prints: int) -> Job:
    directory, paths = inputs.create_gallery(prints), create_scans(10, 1)
    python = _bind_gallery(directory, lambda gallery: gallery.search_person(map(_extract, paths)))
    return Job(["search", directory, *paths, "--person"], python)


def build_retrieval_job(prints: int, method: str) -> Job:
    probe = inputs.extract_template(create_scan(0, 1))
    return Job([], _bind_gallery(inputs.create_gallery(prints), lambda gallery: gallery.retrieve(probe, method=method)))


def build_listing_job(prints: int) -> Job:
    def http(client: httpx.Client, after: str | None = "") -> None:
        while after is not None:
            after = client.get("/api/subjects", params={"after": after, "limit": 500}).json()["next"]

    directory = inputs.create_gallery(prints)
    return Job(
        ["gallery", "list", directory],
        _bind_gallery(directory, lambda gallery: list(gallery.holdings())),
        http,
        directory,
    )


def build_removal_job(prints: int, subjects: count = count(1)) -> Job:  # noqa: B008 - another subject in each run
    directory, subject = _copy_gallery(inputs.create_gallery(prints), "to remove from"), str(next(subjects))
    return Job(
        ["gallery", "remove", directory, subject],
        _bind_gallery(directory, lambda gallery: gallery.remove(subject)),
        lambda client: client.delete("/api/subjects", params={"subject": subject}),
        inputs.create_gallery(prints),
    )


def build_maintenance_job(name: str, directory: Path, *arguments: Path) -> Job:
    return Job(
        ["gallery", name, directory, *arguments], _bind_gallery(directory, lambda g: getattr(g, name)(*arguments))
    )


def build_evaluation_job(kind: str, fingers: int) -> Job:
    created = inputs.create_dataset(fingers)
    latents = [created / "latents", "--method", "dictionary", "--no-ablation"] if kind == "flow" else []
    return Job(["evaluate", kind, created / "prints", *latents, "-o", allocate_path()])


# Each feature's usual size, the unit of that, and its job at any size.
FEATURES: dict[str, tuple[int, str, Callable[[int], Job]]] = {
    **{
        f"read {format}": (
            1,
            "print's pixels",
            lambda n, format=format: build_read_job(inputs.create_card(n, format), ".bmp"),
        )
        for format in ("png", "wsq", "jpg", "jp2", "tif", "bmp", "webp")
    },
    "read an2": (1, "record", lambda n: build_read_job(inputs.create_card(n, "an2"), ".bmp")),
    **{
        f"read {format}": (
            25,
            "minutiae",
            lambda n, format=format: build_read_job(inputs.create_minutiae_file(n, format), ".xyt"),
        )
        for format in ("iso", "ansi", "xyt", "rft")
    },
    **{
        f"convert to {to}": (1, "print's pixels", partial(build_conversion_job, format=to))
        for to in ("png", "wsq", "jp2")
    },
    "extract a scan": (1, "print's pixels", lambda n: build_extraction_job(embed_in_page(create_scan(), n), False)),
    "extract a mark": (1, "mark's pixels", lambda n: build_extraction_job(embed_in_page(create_latent(), n), True)),
    **{f"flow: {method}": (1, "mark's pixels", partial(build_flow_job, method)) for method in FLOW_METHODS},
    "enhance": (1, "mark's pixels", build_enhancement_job),
    "inspect": (
        1,
        "print's pixels",
        lambda n: Job(["inspect", embed_in_page(create_scan(), n), "-o", allocate_path(".png")]),
    ),
    "compare images": (
        1,
        "print's pixels",
        lambda n: build_comparison_job(embed_in_page(create_scan(), n), embed_in_page(create_scan(0, 1), n), _extract),
    ),
    "compare templates": (
        25,
        "minutiae",
        lambda n: build_comparison_job(
            inputs.create_minutiae_file(n, "iso"), inputs.create_minutiae_file(n, "iso", 3), rf.read_template
        ),
    ),
    "enrol": (20, "files", build_enrolment_job),
    "search with a scan": (GALLERY, "enrolled", lambda n: build_search_job(n, [create_scan(0, 1)])),
    "search with a mark": (GALLERY, "enrolled", lambda n: build_search_job(n, [create_latent()])),
    "search and report": (1, "probe", build_report_job),
    "search in a batch": (5, "probes", lambda n: build_search_job(GALLERY, create_scans(n, 1))),
    "search for a person": (GALLERY, "enrolled", build_person_job),
    **{
        f"retrieve: {method}": (GALLERY, "enrolled", partial(build_retrieval_job, method=method))
        for method in ("auto", "orientation", "clusters")
    },
    "list": (GALLERY, "enrolled", build_listing_job),
    "remove": (GALLERY, "enrolled", build_removal_job),
    "check": (GALLERY, "enrolled", lambda n: build_maintenance_job("check", inputs.create_gallery(n))),
    "backup": (
        GALLERY,
        "enrolled",
        lambda n: build_maintenance_job("backup", inputs.create_gallery(n), allocate_path()),
    ),
    "reindex": (
        20,
        "images",
        lambda n: build_maintenance_job("reindex", copytree(inputs.create_image_gallery(n, True), allocate_path())),
    ),
    "duplicates": (
        20,
        "subjects",
        lambda n: build_maintenance_job("duplicates", inputs.create_image_gallery(n, False)),
    ),
    "synth": (
        2,
        "fingers",
        lambda n: Job(["synth", allocate_path(), f"--fingers={n}", f"--marks={n}", "--overlapped=0"]),
    ),
    **{
        f"evaluate {kind}": (3, "fingers", partial(build_evaluation_job, kind))
        for kind in ("verification", "identification", "retrieval", "flow")
    },
    "dictionary build": (
        2,
        "prints",
        lambda n: Job(["dictionary", "build", *create_scans(n), "-o", allocate_path(".npz")]),
    ),
}

_services = ExitStack()


@cache
def _copy_gallery(gallery: Path, _purpose: str) -> Path:
    return copytree(gallery, allocate_path())


@cache
def _get_service(gallery: Path) -> tuple[Service, httpx.Client]:
    service = _services.enter_context(start_service(_copy_gallery(gallery, "to serve")))
    client = _services.enter_context(service.client())
    client.event_hooks = {"response": [httpx.Response.raise_for_status]}
    return service, client


def _read_memory(process: int | str, field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) * 1024 / 1e6


def _measure_call(process: int | str, function: Callable[[], object]) -> tuple[float, float]:
    """The seconds of `work`, and the peak memory of a running process meanwhile."""
    Path(f"/proc/{process}/clear_refs").write_text("5")  # starts the peak anew
    start = time.perf_counter()
    function()
    return time.perf_counter() - start, _read_memory(process, "VmHWM")


def _measure_job(interface: str, job: Job) -> tuple[float, float] | None:
    """Seconds and peak MB; in Python, the MB that the job adds to this process."""
    if interface == "python":
        ctypes.CDLL(None).malloc_trim(0)
        before = _read_memory("self", "VmRSS")
        seconds, peak = _measure_call("self", job.python or partial(_run_command, job.command))
        return seconds, peak - before
    if interface == "command" and job.command:
        cost = measure_process(*RIDGEFLOW, *job.command)
        return cost.seconds, cost.megabytes
    if interface == "http" and job.http:
        service, client = _get_service(job.served or inputs.create_gallery(GALLERY))
        return _measure_call(service.process, partial(job.http, client))
    return None


def _run_command(command: Sequence[object]) -> None:
    if app(list(map(str, command)), standalone_mode=False):
        raise rf.InputError(f"ridgeflow {command[0]} failed")


def _measure_fastest(interface: str, job: Callable[[], Job]) -> str:
    costs: list[tuple[float, float]] = []
    while len(costs) < RUNS and sum(seconds for seconds, _ in costs) < TIME_BUDGET_SECONDS:
        if not (cost := _measure_job(interface, job())):
            return ""
        costs.append(cost)
    seconds, megabytes = min(costs)
    return f"{seconds * 1000:,.{int(seconds < 0.01)}f} ms, {megabytes:.0f} MB"


def _measure_feature(name: str, interfaces: Sequence[str]) -> list[str]:
    usual_size, unit, job = FEATURES[name]
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        _measure_job("python", job(usual_size))  # loads, or compiles, what the feature needs
        cells = [
            _measure_fastest(interface, partial(job, size))
            for interface in interfaces
            for size in (usual_size, 10 * usual_size)
        ]
    print(name, *cells, sep=" | ", file=sys.stderr)
    return [name, f"{usual_size:,} {unit}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--way", action="append", choices=INTERFACES, help="only this way; repeatable")
    args = parser.parse_args()
    names = [name for name in FEATURES if any(word in name for word in args.words or [""])]
    if not names:
        parser.error(f"the rows are: {', '.join(FEATURES)}")
    interfaces = args.way or list(INTERFACES)
    with TemporaryDirectory() as directory, chdir(directory), _services:
        rows = [_measure_feature(name, interfaces) for name in names]
    print(
        format_markdown_table(
            ["Feature", "Usual size", *(text for interface in interfaces for text in (INTERFACES[interface], "x 10"))],
            rows,
        )
    )


if __name__ == "__main__":
    main()
