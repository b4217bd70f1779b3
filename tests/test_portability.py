"""The package on another processor, on another system, and where it can write nothing."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import ridgeflow as rf
from ridgeflow.types.image import resample

PACKAGE_DIRECTORY = Path(rf.__file__).parent
PROBES = "scan.wsq", "mark.png", "resampled.png"

SCORE_TOLERANCE = 0.1  # score points
# Each library's switch for the x86-64 instruction sets after SSE4.2. ONNX Runtime has none; see test_golden.py.
OLD_CPU_VARIABLES = {
    "NUMBA_CPU_NAME": "generic",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4",
    "OPENCV_CPU_DISABLE": "AVX,AVX2,FMA3,FP16,AVX512-SKX",
    "OPENCV_IPP": "sse42",
    "OPENBLAS_CORETYPE": "Nehalem",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
}

SEARCH_PROGRAM = f"""
import json, logging, numba.core.registry
import ridgeflow as rf
logging.basicConfig(level=logging.INFO)
results = dict(file=rf.__file__, cpu=numba.core.registry.cpu_target.target_context.codegen().magic_tuple()[1])
with rf.Gallery("gallery") as gallery:
    gallery.add_many((name, rf.read_image(name + ".png")) for name in "012")
    for name in {PROBES}:
        rf.write_template(template := rf.extract(rf.read_image(name)), name + ".rft")
        results[name] = gallery.search(template).as_json(name)["candidates"]
print(json.dumps(results))
"""


def get_unprivileged_prefix():
    """Return a command prefix that drops CAP_DAC_OVERRIDE for root; another user may be unable to read Python."""
    if os.name == "nt":
        pytest.skip("a directory's mode does not make it read-only on Windows")
    if os.getuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("as root it needs setpriv")
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.getuid() == 0 else []


@pytest.fixture(scope="module")
def generic_run(tmp_path_factory, scans, simulated_latent):
    """Searches from a read-only copy of the package, with no home or cache, with old instruction sets only."""
    prefix, site, work = get_unprivileged_prefix(), tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("work")
    shutil.copytree(PACKAGE_DIRECTORY, site / "ridgeflow", ignore=shutil.ignore_patterns("__pycache__"))
    images = [scans[0][0], scans[1][0], scans[2][0], scans[0][1], rf.FingerImage(simulated_latent.pixels)]
    images.append(rf.FingerImage(resample(images[3].pixels, [round(1.14 * n) for n in images[3].pixels.shape]), 570))
    for name, image in zip(("0.png", "1.png", "2.png", *PROBES), images, strict=True):
        rf.write_image(image, work / name)
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    variables |= {"PYTHONPATH": str(site), "HOME": str(site)} | OLD_CPU_VARIABLES
    paths = {site, *site.rglob("*")}
    for path in paths:
        path.chmod(0o555)
    try:
        command = [*prefix, sys.executable, "-c", SEARCH_PROGRAM]
        process = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True)
    finally:
        for path in paths:
            path.chmod(0o755)
    assert process.returncode == 0, process.stderr
    written = set(site.rglob("*")) - paths
    return SimpleNamespace(
        site=site, work=work, results=json.loads(process.stdout), stderr=process.stderr, written=written
    )


def test_read_only_install_works_and_suggests_a_cache_directory(generic_run):
    assert Path(generic_run.results["file"]).is_relative_to(generic_run.site)
    assert not generic_run.written
    assert "set NUMBA_CACHE_DIR" in generic_run.stderr


@pytest.mark.parametrize("name", PROBES)
def test_generic_processor_gives_identical_templates(generic_run, name):
    assert generic_run.results["cpu"] == "generic"
    expected = rf.extract(rf.read_image(generic_run.work / name))
    assert rf.read_template(generic_run.work / f"{name}.rft").to_bytes() == expected.to_bytes()


@pytest.mark.parametrize("name", PROBES)
def test_generic_processor_gives_the_same_candidates_for_the_same_templates(generic_run, name):
    with rf.Gallery(generic_run.work / "gallery", create=False) as gallery:
        native_candidates = gallery.search(rf.read_template(generic_run.work / f"{name}.rft"))
    expected = [(c.subject, c.hit, pytest.approx(c.score, abs=SCORE_TOLERANCE)) for c in native_candidates]
    assert [(c["subject"], c["hit"], c["score"]) for c in generic_run.results[name]] == expected
    assert [c.subject for c in native_candidates if c.hit] == ["0"]


UNIX_ONLY = re.compile(
    r"(import|from) (fcntl|resource|pwd|grp|termios|pty)\b|[\"']/proc/|signal\.(SIG(HUP|KILL|USR|ALRM|PIPE)|alarm)"
    r"|os\.(fork|get(e?uid|pgid)|killpg|setsid|nice|p(read|write)|f(chown|datasync)|posix_|statvfs|sysconf|uname)"
)
GUARDED_CALL = re.compile(r'hasattr\(os, "(\w+)"\) and os\.\1\(')


def test_source_uses_no_unix_only_api_or_default_encoding():
    violations = []
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        violations += [(path.name, match[0]) for match in UNIX_ONLY.finditer(GUARDED_CALL.sub("", source))]
        for call in (ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
            is_text = re.match(r"[\w.]*((read|write)_text\(|open\(([\w.]+, )?'[rwax]\+?'[,)])", call)
            violations += [(path.name, call)] * bool(is_text and "encoding=" not in call)
    assert not violations
