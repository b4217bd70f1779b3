"""Set Ridgeflow up in `.venv` beside this file, if need be, and run one job. It needs only Python.

python3 run.py demo           enrol synthetic prints, search and write a report
python3 run.py serve [...]    open the workstation on the demo's gallery; further arguments go to `ridgeflow serve`
python3 run.py test [...]     run the tests in two processes; further arguments go to pytest
python3 run.py lint           check the format, the style, the types and the layers
python3 run.py setup          only install what `test` and `lint` need; they may then run concurrently
"""

import hashlib
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
TOOLS = HOME / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON = (3, 11)

# Each job's extras in pyproject.toml, and its commands.
JOBS = {
    "demo": ([], [["ridgeflow", "demo"]]),
    "serve": (["server"], [["ridgeflow", "serve", "ridgeflow-demo/gallery"]]),
    "test": (
        ["test"],
        [["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", "--max-worker-restart=0"]],
    ),
    "lint": (["lint"], [["ruff", "format", "--check"], ["ruff", "check"], ["mypy"], ["lint-imports"]]),
    "setup": (["lint", "test"], []),
}


def install(extras):
    """Again only when the dependencies or their pins have changed, so that later runs need no network."""
    pins = ROOT / "constraints.txt"
    is_pinned = bool(os.environ.get("CI"))
    inputs = bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes() + (pins.read_bytes() if is_pinned else b"")
    stamps, digest = [HOME / f"installed-{name}" for name in ("core", *extras)], hashlib.sha256(inputs).hexdigest()
    if all(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    print(f"Installing Ridgeflow and its libraries in {HOME}", file=sys.stderr)
    if not any(TOOLS.glob("pip*")):
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    options += ["--constraint", pins.name] if is_pinned else []
    project = f".[{','.join(extras)}]" if extras else "."
    subprocess.run([TOOLS / "python", "-m", "pip", "install", *options, "--editable", project], cwd=ROOT, check=True)
    for stamp in stamps:
        stamp.write_text(digest)


def main(arguments):
    if sys.version_info < OLDEST_PYTHON:
        return "Ridgeflow needs Python {}.{} or later.".format(*OLDEST_PYTHON)
    if not arguments or arguments[0] not in JOBS:
        print(__doc__, file=sys.stderr)
        return 2
    job, *rest = arguments
    extras, commands = JOBS[job]
    # With --no-compile, the first import of a module writes its bytecode. Most installed modules are never imported.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        install(extras)
    except subprocess.CalledProcessError:
        return "The installation failed; the cause is above. On Debian and Ubuntu, it needs the package python3-venv."
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C also reaches the command, which ends in its own way
    working_directory = None if job in ("demo", "serve") else ROOT
    statuses = [subprocess.call([TOOLS / tool, *options, *rest], cwd=working_directory) for tool, *options in commands]
    return max(map(abs, statuses), default=0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
