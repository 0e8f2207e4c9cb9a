"""Generate what the notebooks and the README repeat.

That is the repository's address in the badges and the Colab cells, the perception config's defaults in the notebooks
that share them, and each .ipynb. The exit status is 1 if a file changed; --check writes nothing.
"""

import ast
import json
import re
import sys
import tomllib
from pathlib import Path

import jupytext
import nbformat

from texcore.papers.perception.config import PerceptionConfig

ROOT = Path(__file__).parents[1]
COLAB_CELL = """# %% tags=["colab"]
# On Colab, this installs texcore and keeps Colab's own torch, NumPy and kernel. Elsewhere it does nothing.
import subprocess
import sys

repository, cache_on_drive = "ADDRESS", False
if "google.colab" in sys.modules:
    assert repository, "Set `repository` to texcore's git address."
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"git+{repository}"], check=True)
    from texcore.colab import prepare_colab

    prepare_colab(cache_on_drive)

"""
COLAB_CELL_PATTERN = r'(# %% tags=\["colab"\].*?)?(?=# %% tags=\["parameters"\])'
SHARED_CONFIGS = {"06_representations": PerceptionConfig(), "07_human_alignment": PerceptionConfig()}


def format_badges(address: str) -> str:
    """Return no badges for another host than GitHub, from which alone Colab opens notebooks."""
    if not (name := re.fullmatch(r"https://github\.com/([^/]+/[^/]+?)(\.git)?/?", address)):
        return ""
    binder = f"https://mybinder.org/v2/gh/{name[1]}/HEAD?labpath=notebooks%2F02_in_the_wild.ipynb"
    colab = f"https://colab.research.google.com/github/{name[1]}/blob/main/notebooks/02_in_the_wild.ipynb"
    return (
        f"[![Open in Binder](https://mybinder.org/badge_logo.svg)]({binder})\n"
        f"[![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)]({colab})\n"
    )


def apply_defaults(script: str, config: PerceptionConfig) -> str:
    """Replace each parameter's value that differs from that of ``config``. ruff then formats it."""
    cell = script.partition('# %% tags=["parameters"]\n')[2].partition("# %%")[0]
    for assignment in ast.parse(cell).body:
        name, value = assignment.targets[0].id, ast.literal_eval(assignment.value)
        default = json.loads(json.dumps(getattr(config, name, value)))  # tuples become lists
        if value != default:
            script = script.replace("\n" + ast.get_source_segment(cell, assignment), f"\n{name} = {default!r}", 1)
    return script


def convert_script(script: str) -> str:
    notebook = jupytext.reads(script, "py:percent")
    del notebook.metadata["jupytext"]
    for index, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = str(index), {"tags": cell.metadata.tags} if "tags" in cell.metadata else {}
    return nbformat.writes(notebook) + "\n"


def generate_files() -> dict[Path, str]:
    address = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["texcore"]["repository"]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    readme = re.sub(r"(?<=# texcore\n)(\[!\[Open in .*\n)*", format_badges(address), readme, count=1)
    files = {ROOT / "README.md": readme}
    for path in sorted(ROOT.glob("notebooks/*.py")):
        script = path.read_text(encoding="utf-8")
        script = re.sub(COLAB_CELL_PATTERN, COLAB_CELL.replace("ADDRESS", address), script, count=1, flags=re.DOTALL)
        if path.stem in SHARED_CONFIGS:
            script = apply_defaults(script, SHARED_CONFIGS[path.stem])
        files |= {path.with_suffix(".ipynb"): convert_script(script), path: script}
    return files


def main() -> None:
    is_check = "--check" in sys.argv
    stale = {
        path: text for path, text in generate_files().items() if not path.exists() or path.read_text("utf-8") != text
    }
    for path, text in stale.items():
        print(f"{path.relative_to(ROOT)} is out of step" + ": run python .ci/sync.py" * is_check)
        if not is_check:
            path.write_text(text, encoding="utf-8")
            if path.suffix == ".ipynb":
                path.with_suffix(".py").touch()  # jupytext refuses an .ipynb that is newer than its script
    sys.exit(bool(stale))


if __name__ == "__main__":
    main()
