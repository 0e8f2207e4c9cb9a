import pytest

import texcore as tc
from texcore.runner.profiles import make_plan


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("notebook:\n  works:", "Did you mean 'notebooks'"),
        ("notebooks:\n  work:", "Did you mean 'works'"),
        ("notebooks:\n  works: {nmes: []}", "Did you mean 'names'"),
        ("parameters: {facter: 2}\nnotebooks:\n  works:", "Did you mean 'factor'"),
        ("notebooks:\n  works: {factor: much}", "works.factor must be a number"),
        ("notebooks:\n  works: {names: [007]}", "put it in quotes"),
        ("notebooks:\n  works: {factor: 1, factor: 2}", "duplicate key"),
        ("notebooks: [works]", "notebooks: Input should be a valid dictionary"),
        ("", "A profile must be a mapping"),
    ],
)
def test_invalid_profile_error_names_file_and_remedy(tiny_project, tmp_path, profile, message):
    (tmp_path / "custom.yml").write_text(profile)
    with pytest.raises(tc.TexcoreError, match=f"(?s)custom.yml: .*{message}"):
        make_plan(tiny_project, str(tmp_path / "custom.yml"))


def test_only_and_settings_override_profile(tiny_project):
    def resolve_jobs(*settings, only=()):
        return {
            notebook.name: values for notebook, values in make_plan(tiny_project, "all", only, settings).jobs.items()
        }

    assert resolve_jobs("works.factor=3", "names=007")["works"] == {"factor": 3, "names": ["007"]}
    assert resolve_jobs("works.factor=3", only=["fails.ipynb", "works"])["fails"] == {"factor": 2}
    assert resolve_jobs("names=[x, y]")["works"]["names"] == ["x", "y"]
    with pytest.raises(tc.TexcoreError, match="Did you mean 'label'"):
        resolve_jobs("lable=x")
    with pytest.raises(tc.TexcoreError, match="Did you mean 'works'"):
        resolve_jobs(only=["work"])


def test_profile_sets_scheduler(tiny_project, tmp_path):
    (tmp_path / "custom.yml").write_text("scheduler: tcp://127.0.0.1:8786\nnotebooks:\n  works:")
    assert make_plan(tiny_project, str(tmp_path / "custom.yml")).scheduler == "tcp://127.0.0.1:8786"


def test_string_parameter_accepts_a_data_set_mapping(tiny_project, tmp_path):
    def resolve_label(profile, *settings):
        return make_plan(tiny_project, profile, settings=settings).parameters()["works"]["label"]

    text = "{source: labels.csv, label_column: material}"
    (tmp_path / "custom.yml").write_text(f"notebooks:\n  works:\n    label: {text}")
    expected = {"source": "labels.csv", "label_column": "material"}
    assert resolve_label(str(tmp_path / "custom.yml")) == resolve_label("all", f"label={text}") == expected
    assert resolve_label("all", "label={draft} images") == "{draft} images"
    with pytest.raises(tc.TexcoreError, match="mapping whose `source`"):
        resolve_label("all", "label={sorce: labels.csv}")
