"""Install Ridgeflow into an empty environment outside the checkout, then run `demo` and search through `serve`.

python3 .ci/try_install.py            from a wheel, which is built first
python3 .ci/try_install.py --lowest   the same, with each direct dependency at its declared lower bound
python3 .ci/try_install.py GIT_URL    from a repository, such as git+file://localhost$PWD
"""

import argparse
import json
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import tomllib
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "src" / "ridgeflow"
MAX_WHEEL_BYTES = 30_000_000
# They use the libraries that the demo does not: the WSQ encoder, fonts and Matplotlib.
SMOKE_COMMANDS = (
    "convert scan-of-person-03.png scan.wsq",
    "inspect scan.wsq -o stages.png",
    "synth set --fingers 3 --marks 0 --overlapped 0",
    "evaluate verification set/prints",
)


def run_pip(bin_directory, *arguments):
    subprocess.run([bin_directory / "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def build_wheel(bin_directory):
    """Build from a copy, because a build directory in the checkout would add stale files."""
    shutil.copytree(PACKAGE, "source/src/ridgeflow", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    run_pip(bin_directory, "wheel", "--no-deps", "./source")
    (wheel,) = Path.cwd().glob("*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
    assert wheel.stat().st_size <= MAX_WHEEL_BYTES
    return wheel.as_uri()


def list_package_files(package):
    paths = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def try_service(bin_directory):
    token, boundary = secrets.token_hex(), secrets.token_hex()
    probe = Path("ridgeflow-demo/mark-of-person-07.png").read_bytes()
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="mark.png"\r\n\r\n'
    body = head.encode() + probe + f"\r\n--{boundary}--\r\n".encode()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": f"multipart/form-data; boundary={boundary}"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [bin_directory / "ridgeflow", "serve", "ridgeflow-demo/gallery", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"RIDGEFLOW_TOKEN": token}) as server:
        try:
            address = re.search(rb"http://\S+", server.stdout.readline() + server.stdout.readline())[0].decode()
            assert b"main.js" in opener.open(address, timeout=60).read()
            result = json.load(opener.open(urllib.request.Request(f"{address}api/search", body, headers), timeout=60))
        finally:
            server.terminate()
    assert [candidate["subject"] for candidate in result["candidates"] if candidate["hit"]] == ["person-07"], result


def write_lowest_constraints(path):
    """Pin the dependencies of the package and of the extra `server` to their lower bounds.

    The extras `cluster` and `training` are large, so their lower bounds must be the versions that the tests use.
    """
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    tested_versions = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", (ROOT / "constraints.txt").read_text()))
    for name, bound in re.findall(r"([\w-]+)>=([\d.]+)", " ".join(extras["cluster"] + extras["training"])):
        assert tested_versions[name] in (bound, f"{bound}.0"), f"{name}>={bound} is not the tested version"
    bounds = [re.match(r"([\w-]+)>=([\d.]+)", item) for item in project["dependencies"] + extras["server"]]
    assert all(bounds), "every dependency needs a lower bound"
    path.write_text("".join(f"{bound[1]}=={bound[2]}\n" for bound in bounds))
    return path


def check_installation(environment, url, use_lowest):
    """Install into the virtual environment `environment`, and run it in the current directory."""
    bin_directory = environment / "bin"
    constraints = write_lowest_constraints(Path("lowest.txt")) if use_lowest else ROOT / "constraints.txt"
    requirement = f"ridgeflow[server] @ {url or build_wheel(bin_directory)}"
    run_pip(bin_directory, "install", "--no-compile", "-c", constraints, requirement)
    (installed,) = environment.glob("lib/*/site-packages/ridgeflow")
    missing = list_package_files(PACKAGE) - list_package_files(installed)
    assert not missing, f"not installed: {missing}"
    subprocess.run([bin_directory / "ridgeflow", "demo"], check=True)
    assert Path("ridgeflow-demo/report.html").stat().st_size
    for command_line in SMOKE_COMMANDS:
        subprocess.run([bin_directory / "ridgeflow", *command_line.split()], check=True, cwd="ridgeflow-demo")
    try_service(bin_directory)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("url", nargs="?")
    parser.add_argument("--lowest", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        venv.create("environment", with_pip=True)
        check_installation(Path("environment").resolve(), arguments.url, arguments.lowest)
    print("The installation runs the demo and the service.")


if __name__ == "__main__":
    main()
