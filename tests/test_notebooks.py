"""The project's own notebooks and profiles."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import jupytext
import pandas as pd
import pytest
from safetensors import safe_open

import texcore as tc
from tests.support.latex import PDFLATEX, list_latex_problems
from tests.support.projects import list_dead_links
from tests.support.small_parameters import reduce_parameters
from tests.support.tiny_models import create_clip, create_dinov2, create_igpt
from texcore.cli.dry_run import estimate_run
from texcore.data import BENCHMARKS
from texcore.features import ExtractionConfig, Extractor
from texcore.features.catalogue import PERCEPTION
from texcore.features.descriptors import DESCRIPTORS
from texcore.files import get_cache_directory
from texcore.papers.notebooks import CLAIMS, STUDIES
from texcore.papers.outline import PAPERS
from texcore.published import published_table
from texcore.runner.manifest import read_manifest
from texcore.runner.pages import build_pages
from texcore.runner.profiles import make_plan
from texcore.runner.run import run_plan
from texcore.runner.saved_tables import create_file_finder
from texcore.synthesis import METHODS

PROJECT = Path(__file__).parents[1]
SCRIPTS = sorted(PROJECT.glob("notebooks/*.py"))
CNN, VIT = ({"model": name, "weights": "random"} for name in ("test_resnet", "test_vit"))


def read_tables(run):
    return {f"{path.parent.name[:2]} {path.stem}": pd.read_csv(path) for path in run.glob("tables/*/*.csv")}


def list_blocks(run, kind):
    sections = (json.loads(path.read_bytes()) for path in sorted(run.glob("report/*.json")))
    return [block for section in sections for block in section["blocks"] if block["kind"] == kind]


def test_generated_files_are_current():
    result = subprocess.run([sys.executable, PROJECT / ".ci/sync.py", "--check"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_notebook_has_no_logic_and_as_much_prose_as_code(script):
    """The only control flow is a guard, without `else`, on whether an optional input or result exists."""
    cells = [cell for cell in jupytext.read(script).cells if not cell.metadata.get("tags")]
    code, prose = ("\n".join(cell.source for cell in cells if cell.cell_type == kind) for kind in ("code", "markdown"))
    forbidden = ast.FunctionDef, ast.ClassDef, ast.Lambda, ast.For, ast.While, ast.Try, ast.IfExp, ast.comprehension
    for node in ast.walk(ast.parse(code)):
        assert not isinstance(node, forbidden), ast.unparse(node)
        if isinstance(node, ast.If):
            assert isinstance(node.test, ast.Name | ast.Attribute), ast.unparse(node)
            assert not node.orelse
    assert len(prose.split()) >= len(code.split())


@pytest.mark.parametrize("profile", ["demo", "cpu", "paper"])
def test_profile_runs_every_notebook_on_known_models(profile):
    plan = make_plan(PROJECT, profile)
    assert [notebook.path for notebook in plan.jobs] == SCRIPTS
    for name, parameters in plan.parameters().items():
        assert parameters["demo"] == (profile == "demo")
        for spec in (spec for key in parameters if key.endswith(("models", "poolings")) for spec in parameters[key]):
            Extractor(ExtractionConfig.parse(spec)).check()
        if name in STUDIES:
            config_class, list_jobs = STUDIES[name]
            assert list_jobs(config_class.from_parameters(parameters))  # this validates the synthesis settings


def test_paper_profile_names_everything_in_the_papers():
    values = [
        value for parameters in make_plan(PROJECT, "paper").parameters().values() for value in parameters.values()
    ]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    assert all(name in items for name in [*BENCHMARKS, *PERCEPTION, *tc.catalogue()["name"]])
    checkpoints = [item["model"] for item in items if isinstance(item, dict) and "model" in item]
    assert len(set(published_table("batik_metrics")["checkpoint"]).intersection(checkpoints)) == 3


def test_outline_matches_the_notebooks_and_the_citation_file():
    notebooks = {paper["key"]: [part["notebook"] for part in paper["parts"]] for paper in PAPERS}
    assert [name for names in notebooks.values() for name in names] == [script.stem for script in SCRIPTS[:8]]
    assert all(set(names) <= set(notebooks[key]) for key, names in CLAIMS.items())
    citations = (PROJECT / "CITATION.cff").read_text(encoding="utf-8")
    assert all(paper["title"] in citations for paper in PAPERS)


@pytest.fixture
def tiny_paper_plan(make_images, tmp_path, request):
    """The paper profile on generated images and random weights. Only --full-size keeps the survey's architectures."""
    images = str(make_images((f"{label}/{n}.png" for label in "abc" for n in range(4)), size=(80, 64)))
    first, second = Path(images, "a/0.png"), Path(images, "b/0.png")
    first_bytes = first.read_bytes()  # two mislabelled images give the galleries of errors something to show
    first.write_bytes(second.read_bytes())
    second.write_bytes(first_bytes)
    saved = {create: str(tmp_path / create.__name__) for create in (create_clip, create_dinov2, create_igpt)}
    for create, directory in saved.items():
        for component in create()[:2]:
            component.save_pretrained(directory)
    plan = make_plan(PROJECT, "paper", papers=PAPERS)
    for notebook, overrides in plan.jobs.items():
        parameters = notebook.defaults | overrides
        tiny = {key: [images] for key in ("controlled", "pooling_datasets", "normalisation_datasets")}
        tiny |= dict.fromkeys(("dataset", "source", "objects", "probe_dataset", "folder"), images)
        tiny |= {"datasets": [images, "dtd"], "download": False, "image_ids": [], "pool": 1, "object_count": 12}
        tiny |= {"attention_models": [VIT], "timed_models": [VIT], "normalisation_models": [saved[create_clip]]}
        tiny |= {"models": [VIT, "rgb-histogram"], "own_models": [CNN], "probe_models": [CNN, saved[create_dinov2]]}
        tiny |= {"layer_models": [CNN, *saved.values()], "alignment_models": [CNN]}
        tiny["source_per_class"] = 4  # an intrinsic dimension needs 10 points
        tiny["poolings"] = [VIT | {"pooling": "vortex"}, CNN | {"pooling": "radam"}]
        for key in ("sets", "curves"):
            gatys = {"model": "resnet18", "weights": "random"}
            tiny[key] = [spec | (gatys if spec["method"] == "gatys" else {}) for spec in parameters.get(key, ())]
        if request.config.getoption("--full-size") and notebook.name == "02_in_the_wild":
            names = parameters["models"]
            tiny["models"] = [name if name in DESCRIPTORS else {"model": name, "weights": "random"} for name in names]
        overrides |= reduce_parameters(parameters, **tiny)
    return plan


def count_cached_features():
    count = 0
    for shard in get_cache_directory().glob("v1/features/*/*.safetensors"):
        with safe_open(shard, framework="numpy") as header:
            count += len(header.keys())
    return count


def test_paper_profile_runs_and_matches_its_dry_run(tiny_paper_plan, tmp_path):
    before, run = estimate_run(tiny_paper_plan.parameters()), tmp_path / "run"
    assert run_plan(tiny_paper_plan, PROJECT, run)
    tables = read_tables(run)
    assert not any("scale" in table for table in tables.values())
    assert tables["02 table3"]["measured"].count() == len(tiny_paper_plan.parameters()["02_in_the_wild"]["models"]) + 2
    assert tables["03 table1"]["gmacs"].count() == 27
    assert set(tables["01 table2"]["status"]) == {"not run"}
    assert tables["05 sets"]["images"].tolist() == [12] * 4
    assert tables["06 intrinsic_dimension"]["dimension"].gt(0).any()
    assert set(tables["10 claims"].query("basis == 'published'")["verdict"]) >= {"holds", "does not hold"}
    judged = pd.concat([tables[f"{name[:2]} verdicts"] for notebooks in CLAIMS.values() for name in notebooks])
    assert tables["10 claims"].drop(columns="paper").fillna("").to_dict("records") == judged.fillna("").to_dict(
        "records"
    )

    figures = list_blocks(run, "figure")
    assert [block["file"] for block in figures if block.get("placeholder")] == ["figures/01_robustness/kth_curves.png"]
    assert [block["file"] for block in figures if not block["caption"]] == []
    drawn = [block for block in figures if not block.get("placeholder")]
    assert [block["file"] for block in drawn if not (run / block.get("data_file", "")).is_file()] == []
    assert [block["file"] for block in drawn if not (block["dataset"] and block["sample_size"])] == []
    pages = build_pages(read_manifest(run), create_file_finder(run))
    image_count = sum((run / page.file).read_text(encoding="utf-8").count("<img") for page in pages)
    assert image_count == len(figures) == len(list(run.glob("*/*/*.png"))) >= 33
    assert all(page.headlines and page.headline_figure and page.verdicts and not page.gaps for page in pages[:3])
    assert "dtd is not downloaded" in (run / "index.html").read_text(encoding="utf-8")
    assert list_dead_links(run) == []
    for paper_size in ("a4paper", "letterpaper") if PDFLATEX else ():
        assert list_latex_problems(sorted(run.glob("latex/*/*.tex")), tmp_path, paper_size) == []

    assert before.work["cached"].sum() == 0
    assert {"dtd", "outex10", "kth-tips2-b"} <= set(before.fetch_commands)
    after = estimate_run(tiny_paper_plan.parameters()).work.set_index("name")
    assert after["cached"].tolist() == after["images"].tolist()
    assert after[["seconds", "bytes"]].to_numpy().sum() == 0
    synthesis_count = after.filter(like="synthesis", axis=0)["images"].sum()
    assert synthesis_count >= sum(len(list(get_cache_directory().glob(f"v1/{name}/*/*.png"))) for name in METHODS) > 0
    assert after["images"].sum() - synthesis_count >= count_cached_features() > 0


def test_seed_and_queries_reach_the_verdicts(tmp_path):
    sets = [{"method": "victor-conte", "size": 32}, {"method": "portilla-simoncelli", "size": 32, "scales": 2}]
    sets.append({"method": "gatys", "size": 32, "model": "resnet18", "weights": "random", "iterations": 2})
    settings = [f"sets={json.dumps(sets)}", f"layer_models={json.dumps([CNN, VIT])}", "classes=6", "demo=false"]
    evidence = {}
    for setting in ("seed=0", "seed=1", "queries=0.5"):
        plan = make_plan(
            PROJECT, "demo", ["06_representations", "07_human_alignment", "10_claims"], [*settings, setting]
        )
        assert run_plan(plan, PROJECT, tmp_path / setting)
        claims = read_tables(tmp_path / setting)["10 claims"].query("basis == 'measured'").set_index("id")
        evidence[setting] = claims.loc[["cnn-separates-textures", "vits-predict-people"], "evidence"]
    assert (evidence["seed=1"] != evidence["seed=0"]).all()
    assert (evidence["queries=0.5"] != evidence["seed=0"]).all()


@pytest.mark.parametrize("missing_data", [["source=dtd", "probe_dataset=batik"], []], ids=["data", "weights"])
def test_unavailable_inputs_are_not_run(missing_data, tmp_path):
    models = [f"{name}=vit_base_patch32_plus_256" for name in ("layer_models", "probe_models")]
    settings = [*missing_data, *models, "sets=[victor-conte]", "classes=4", "probe_per_class=4"]
    notebooks = ["06_representations", "07_human_alignment", "08_batik"]
    assert run_plan(make_plan(PROJECT, "demo", notebooks, settings), PROJECT, tmp_path / "run")
    tables = read_tables(tmp_path / "run")
    assert {*tables["06 models"]["status"], *tables["08 models"]["status"]} == {"not run"}


def test_claims_notebook_alone_names_the_missing_verdicts(tmp_path):
    assert run_plan(make_plan(PROJECT, "cpu", ["10_claims"]), PROJECT, tmp_path / "run")
    assert set(read_tables(tmp_path / "run")["10 claims"]["verdict"]) == {"not run"}
    sentences = list_blocks(tmp_path / "run", "sentences")[0]["sentences"]
    names = [name for notebooks in CLAIMS.values() for name in notebooks]
    assert [sentence.split()[2].rstrip(",") for sentence in sentences] == names


@pytest.mark.pretrained
def test_resnet50_on_real_fmd_matches_the_survey(real_data, tmp_path):
    """This goes through run_all.sh, from another directory."""
    settings = ["datasets=fmd", "models=ResNet50", "poolings=[]", "normalisation_models=[]", "download=false"]
    command = [PROJECT / "run_all.sh", "cpu", "--only", "02_in_the_wild", *(f"--set={s}" for s in settings)]
    environment = os.environ | {"TEXCORE_DATA": str(real_data)}
    subprocess.run([*command, "-o", "my run"], cwd=tmp_path, env=environment, check=True)
    row = read_tables(tmp_path / "my run")["02 table3"].set_index(["model", "dataset"]).loc["ResNet50", "fmd"]
    assert row["measured"] == pytest.approx(81.8, abs=0.3)
    assert row["measured_std"] == pytest.approx(3.9, abs=1)
    record = json.loads((tmp_path / "my run/manifest.json").read_bytes())["notebooks"]["02_in_the_wild"]
    assert record["data"]["fmd"]["images"] == 1000
    assert len(record["models"]["ResNet50"]["weights_sha256"]) == 64
