"""Small built studies, for the tests of the server and of the page."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from texcore.cli import app

CONSENT = "You may stop <b>at any time</b> & for any reason.\n\nÜber uns: <script>alert(1)</script>"
#: Two practice trials, then two blocks of four.
QUICK_SETTINGS = ("trials_per_block=4", "practice_trials=2", "gap_ms=0", "fixation_ms=100", "feedback_ms=50")


def run_experiment_command(*arguments):
    return CliRunner().invoke(app, ["experiment", *map(str, arguments)])


def write_stimuli(root):
    """Write a dark and a light set, so that a disc's level identifies its set and contrasts with the background."""
    rng = np.random.RandomState(0)
    for name, level in (("dark", 0), ("=light", 200)):
        for path in (root / "stimuli" / name / label / f"{n}.png" for label in "ab" for n in range(4)):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.randint(level, level + 50, (40, 50, 3)).astype(np.uint8)).save(path)
    (root / "consent.txt").write_text(CONSENT, encoding="utf-8-sig")


def run_build(root, *options, settings=()):
    """Run ``build`` on the files of ``write_stimuli(root)``, with the output ``root / "experiment"``."""
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    paths = [root / "stimuli", "--consent", root / "consent.txt", "-o", root / "experiment"]
    return run_experiment_command("build", *paths, *(f"--set={s}" for s in (*QUICK_SETTINGS, *settings)), *options)


def build_study(root, *options, settings=()):
    write_stimuli(root)
    result = run_build(root, *options, settings=settings)
    assert result.exit_code == 0, result.exception
    return root / "experiment"


def extract_format_1_study(project, directory, completion_url=None):
    """Return the study that the first release built, in which simulated-3 has answered 5 of 14 trials."""
    with zipfile.ZipFile(project / "tests/fixtures/format_1.zip") as archive:
        archive.extractall(directory, [name for name in archive.namelist() if name.startswith("experiment/")])
    if completion_url:
        manifest = directory / "experiment/experiment.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"completion_url": completion_url}))
    return directory / "experiment"
