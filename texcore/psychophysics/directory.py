"""An experiment's directory: ``public/``, which participants load, and the private ``experiment.json``."""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from PIL import Image

from texcore.data import BENCHMARKS, Dataset, load_dataset
from texcore.data.demo import DEMO_SETS
from texcore.data.images import ImageError
from texcore.data.views import GreyDisc
from texcore.errors import TexcoreError, UnreadableImagesError, create_format_error
from texcore.execution import map_in_threads, wrap_progress_bar
from texcore.psychophysics.design import Design, Planner, Stimulus, list_stimuli
from texcore.psychophysics.page import copy_page
from texcore.psychophysics.redirects import Redirects, parse_redirects
from texcore.psychophysics.texts import load_texts, read_plain_text

FORMAT = 2
MANIFEST, DATABASE, IMAGES = "experiment.json", "responses.sqlite", "public/images"
SETTINGS = "public/settings.json"
#: The stored keys of a ``Stimulus``, in the order of its fields.
_STIMULUS_KEYS = ("image", "set", "label", "source", "group")


class Experiment(NamedTuple):
    """A built study. ``key`` distinguishes it from every other build, and ``format`` is that of its directory."""

    planner: Planner
    redirects: Redirects
    key: str
    format: int


def find_sets(arguments: Sequence[str]) -> dict[str, Dataset]:
    """Load each of ``arguments``, DATA or NAME=DATA, as a set. A single directory holds one subdirectory per set."""
    if len(arguments) == 1 and Path(arguments[0]).is_dir():
        arguments = [str(path) for path in sorted(Path(arguments[0]).glob("[!._]*")) if path.is_dir()]
    sets: dict[str, Dataset] = {}
    for argument in arguments:
        name, _, source = ("", "", argument) if Path(argument).is_dir() else argument.rpartition("=")
        dataset = load_dataset(source)
        if not name:  # a benchmark's name takes precedence over a directory's
            is_named = source.lower() in (*BENCHMARKS, *DEMO_SETS)
            name = dataset.name if is_named else Path(os.path.normpath(Path(source).absolute())).name
        if sets.setdefault(name, dataset) is not dataset:
            raise TexcoreError(f"Set names must be unique; got {name} twice. Name each, as in NAME={source}.")
    return sets


def build_experiment(
    sets: Mapping[str, Dataset],
    consent: Path,
    directory: Path,
    design: Design,
    completion: str = "",
    *,
    screen_out: str = "",
    no_consent: str = "",
    texts: Path | None = None,
    instructions: Path | None = None,
) -> Experiment:
    """Write ``directory`` completely or not at all.

    ``completion``, ``screen_out`` and ``no_consent`` are each a Prolific code or a URL. ``consent`` and
    ``instructions`` are plain text files, and ``texts`` is a YAML file that replaces any of the page's other texts.
    """
    if directory.exists() and any(directory.iterdir()):
        raise TexcoreError(f"{directory} is not empty, and may hold responses. Name a new directory.")
    redirects = parse_redirects(completion=completion, screen_out=screen_out, no_consent=no_consent)
    page_texts = {"consent": read_plain_text(consent), "texts": load_texts(overrides=texts, instructions=instructions)}
    stimuli = list_stimuli(sets)
    block_count = Planner(stimuli, design).blocks  # before the renaming, so that an error names the user's files
    # The files have random names and are written in name order, so neither name nor timestamp reveals the set.
    stimuli = [stimulus._replace(image=f"{secrets.token_hex(12)}.png") for stimulus in stimuli]
    rows = [(dataset, row) for dataset in sets.values() for row in range(len(dataset))]
    images = dict(zip((stimulus.image for stimulus in stimuli), rows, strict=True))
    directory.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".build-", dir=directory.absolute().parent) as scratch:
        staging = Path(scratch, "experiment")
        (staging / IMAGES).mkdir(parents=True)
        copy_page(Path(scratch), staging / "public")
        _write_discs(images, design, staging / IMAGES)
        public_settings = design.model_dump(exclude={"seed"}) | {"blocks": block_count} | page_texts
        (staging / SETTINGS).write_text(json.dumps(public_settings), encoding="utf-8")
        manifest = {"format": FORMAT, "design": design.model_dump(), **redirects._asdict()}
        manifest["stimuli"] = [dict(zip(_STIMULUS_KEYS, stimulus, strict=True)) for stimulus in stimuli]
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False), encoding="utf-8")
        directory.mkdir(exist_ok=True)
        for name in ("public", MANIFEST):
            (staging / name).rename(directory / name)
    return load_experiment(directory)


def _write_discs(images: Mapping[str, tuple[Dataset, int]], design: Design, directory: Path) -> None:
    """Decode each (data set, row index) of ``images`` once, and save its disc in ``directory`` under its key."""
    crop_disc = GreyDisc(design.disc_px)

    def write_disc(name: str) -> ImageError | None:
        dataset, row = images[name]
        try:
            image = dataset.image(row)
        except ImageError as error:
            return error
        bands = [crop_disc(band).convert("L") for band in (image.split() if design.colour else [image])]
        Image.merge("RGB" if design.colour else "L", bands).save(directory / name)
        return None

    errors = wrap_progress_bar(map_in_threads(write_disc, sorted(images)), len(images), "Rendering discs")
    if reasons := sorted((str(error.path), error.reason) for error in errors if error):
        raise UnreadableImagesError(dict(reasons), advice="Repair or remove them.")


def load_experiment(directory: Path) -> Experiment:
    """Read the manifest of ``directory``, in any format up to ``FORMAT``."""
    path = directory / MANIFEST
    try:
        stored = json.loads(path.read_bytes())
        if (stored_format := int(stored["format"])) <= FORMAT:
            stimuli = [Stimulus(*(row[key] for key in _STIMULUS_KEYS)) for row in stored["stimuli"]]
            design = Design.read(stored["design"])
            if stored_format == 1:  # it shrank discs of any size to fit, so it needs no more than the default screen
                scale = design.min_disc_scale * min(1, Design().disc_px / design.disc_px)
                design = design.model_copy(update={"min_disc_scale": scale})
            redirects = Redirects(**{name: stored[name] for name in Redirects._fields if name in stored})
            key = hashlib.sha256(" ".join(stimulus.image for stimulus in stimuli).encode()).hexdigest()[:32]
            return Experiment(Planner(stimuli, design), redirects, key, stored_format)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TexcoreError(f"{directory} is not a built experiment: cannot read its {MANIFEST} ({error}).") from error
    raise create_format_error(path, stored_format, FORMAT)


def load_page_settings(directory: Path, experiment: Experiment) -> dict[str, object]:
    """Return the JSON object that configures the page: the stored settings, with defaults for those it lacks."""
    try:
        stored = dict(json.loads((directory / SETTINGS).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise TexcoreError(f"{directory} is not a built experiment: cannot read its {SETTINGS} ({error}).") from error
    defaults = experiment.planner.design.model_dump(exclude={"seed"}) | {"texts": load_texts()}
    refusal_urls = {name: url for name, url in experiment.redirects._asdict().items() if name != "completion_url"}
    return defaults | stored | refusal_urls | {"study_key": experiment.key, "format": experiment.format}
