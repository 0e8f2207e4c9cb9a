"""The files of the participants' page: texcore's own, and jsPsych's."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from texcore.errors import TexcoreError

WEB_DIRECTORY = Path(__file__).with_name("web")
_NPM_FILES = {
    "jspsych/dist/index.browser.min.js": "jspsych.js",
    "jspsych/css/jspsych.css": "jspsych.css",
    "@jspsych/plugin-html-button-response/dist/index.browser.min.js": "jspsych-buttons.js",
    "@jspsych/plugin-virtual-chinrest/dist/index.browser.min.js": "jspsych-chinrest.js",
}
_FORMAT_1_FILES = ("experiment.js", "index.html", "link.js", "oddity.js", "style.css")
#: The SHA-256 of those files' concatenation, with LF line endings.
_FORMAT_1_DIGEST = "896249bec97da82d7644565ca43f91d990ab96fde0336693b495ecf095f22d5a"


def copy_page(scratch: Path, public: Path) -> None:
    """Copy texcore's page and the pinned jsPsych, which npm installs in ``scratch``, to ``public``."""
    if not (npm := shutil.which("npm")):
        raise TexcoreError("Building an experiment needs npm, to fetch jsPsych. Install Node.js from nodejs.org.")
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(WEB_DIRECTORY / name, scratch / name)
    command = [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    if (result := subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)).returncode:
        raise TexcoreError(f"npm could not fetch jsPsych:\n{result.stderr.strip()}")
    for source, name in _NPM_FILES.items():
        shutil.copyfile(scratch / "node_modules" / source, public / name)
    (public / "page").mkdir()
    for path in (WEB_DIRECTORY / "index.html", *WEB_DIRECTORY.glob("page/*")):
        shutil.copyfile(path, public / path.relative_to(WEB_DIRECTORY))


def has_unedited_format_1_page(public: Path) -> bool:
    """Return whether ``public`` holds the format 1 page as it was built, so that replacing it discards no edit."""
    try:
        content = b"".join((public / name).read_bytes() for name in _FORMAT_1_FILES)
    except FileNotFoundError:
        return False
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() == _FORMAT_1_DIGEST
