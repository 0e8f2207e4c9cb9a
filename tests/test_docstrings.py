"""Each public function documents its parameters, and has an example that runs."""

import doctest
import inspect
import pkgutil
import re
from importlib import import_module

import pytest

import texcore

PACKAGES = [
    "",
    ".data",
    ".features",
    ".classify",
    ".similarity",
    ".synthesis",
    ".psychophysics",
    ".plots",
    ".published",
]
MODULES = [name for _, name, _ in pkgutil.walk_packages(texcore.__path__, "texcore.") if name != "texcore.__main__"]


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("package_name", [f"texcore{suffix}" for suffix in PACKAGES])
def test_public_functions_have_parameters_and_examples(package_name):
    package, omissions = import_module(package_name), []
    for name in package.__all__:
        if inspect.isfunction(function := getattr(package, name)):
            docstring = inspect.getdoc(function) or ""
            documented = re.findall(r"\w+", " ".join(re.findall(r"^([\w*, ]+?)(?: :|$)", docstring, re.MULTILINE)))
            required = [*inspect.signature(function).parameters, "Examples"]
            omissions += [f"{name}: {word}" for word in required if word not in documented]
    assert omissions == []


@pytest.mark.parametrize("module_name", MODULES)
def test_examples_run(module_name, shared_cache, tmp_path, monkeypatch):
    """An example starts with an empty namespace, so it must have its own imports."""
    monkeypatch.setenv("TEXCORE_CACHE", str(shared_cache))
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(import_module(module_name), globs={}):
        runner.run(test)
    assert runner.failures == 0
