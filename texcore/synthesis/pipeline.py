"""Runs a synthesis method over sources, and caches each result as a PNG file."""

import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import batched, chain
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from texcore.cache import get_cache_path, hash_values, read_png_info
from texcore.errors import TexcoreError
from texcore.execution import wrap_progress_bar
from texcore.files import write_atomically
from texcore.synthesis.methods import Details, Identity, read_settings
from texcore.versions import get_versions
from texcore.workers import Workers, check_worker_identity

if TYPE_CHECKING:
    from texcore.synthesis.synthesizer import Synthesizer

#: A PNG file's bytes with its details, or the reason for the failure.
type _Outcome = tuple[bytes, Details] | str
_PNG_DETAILS_KEY = "texcore"


class Provenance(TypedDict):
    """Everything besides its source that determines a stimulus. It is stored in ``stimuli.json``."""

    method: str
    seed: int
    settings: dict[str, object]


class Source(NamedTuple):
    """An input image. ``id`` determines the seed, and ``digest`` identifies the pixels that ``read`` returns."""

    id: str
    digest: str
    read: Callable[[], Image.Image]

    @property
    def file_name(self) -> str:
        return f"{hash_values(self.id, self.digest)[:32]}.png"


class Stimulus(NamedTuple):
    """A synthesized image in the cache."""

    path: Path
    details: Details

    def read_image(self) -> Image.Image:
        """Return the image, with ``details`` as its ``info``."""
        with Image.open(self.path) as file:
            image = file.copy()
        image.info = dict(self.details.items())
        return image


class SynthesisPipeline:
    """One method with its settings and seed, which ``provenance`` records."""

    def __init__(
        self, method: str, settings: Mapping[str, Any], seed: int, device: str, batch_size: int | None = None
    ) -> None:
        if not isinstance(seed, int | np.integer):
            raise TexcoreError(f"seed must be an integer; got {seed!r}.")
        if batch_size is not None and batch_size < 1:
            raise TexcoreError(f"batch_size must be at least 1; got {batch_size}.")
        self.method, self.seed, self._batch_size = method, int(seed), batch_size
        self._settings = read_settings(method, settings)
        self._workers = Workers(partial(self._settings.load, device))
        cached_identity = self._settings.load_identity()
        self._set_identity(self._identity_and_batch_size[0] if cached_identity is None else cached_identity)

    @cached_property
    def _identity_and_batch_size(self) -> tuple[Identity, int]:
        """The current values, which require loading the method."""
        return self._workers.call_model(attrgetter("identity", "batch_size"))

    def _set_identity(self, identity: Identity) -> None:
        settings = json.loads(json.dumps({**self._settings.model_dump(), **identity}))  # as a manifest reads back
        self.provenance = Provenance(method=self.method, seed=self.seed, settings=settings)
        self._directory = get_cache_path(self.method, self.provenance)

    def run(self, sources: Iterable[Source], progress_title: str = "") -> tuple[dict[str, Stimulus], dict[str, str]]:
        """Synthesize the uncached ``sources``. Return the stimuli and the reasons for failures, both by id."""
        sources = list({source.id: source for source in sources}.values())
        if len(stimuli := self.load_cached(sources)) == len(sources):
            return stimuli, {}
        identity, default_batch_size = self._identity_and_batch_size
        previous_directory = self._directory
        self._set_identity(identity)
        if self._directory != previous_directory:  # loading fetched newer weights
            stimuli = self.load_cached(sources)
        missing = [source for source in sources if source.id not in stimuli]
        job = _ShardJob(self.method, self.seed, identity, get_versions(self.method), self._directory)
        shards = list(batched(missing, self._batch_size or default_batch_size))
        outcomes = chain.from_iterable(self._workers.map_shards(job.run_shard, shards))
        failures: dict[str, str] = {}
        for source, outcome in zip(missing, wrap_progress_bar(outcomes, len(missing), progress_title), strict=True):
            if isinstance(outcome, str):
                failures[source.id] = outcome
            else:
                with write_atomically(path := self._directory / source.file_name) as temporary_path:
                    temporary_path.write_bytes(outcome[0])
                stimuli[source.id] = Stimulus(path, outcome[1])
        return stimuli, failures

    def load_cached(self, sources: Iterable[Source]) -> dict[str, Stimulus]:
        """Return the cached stimuli by id. A file that fails its PNG checksums counts as missing."""
        stimuli = {}
        for source in sources:
            path = self._directory / source.file_name
            if details := (read_png_info(path) or {}).get(_PNG_DETAILS_KEY):
                stimuli[source.id] = Stimulus(path, json.loads(details))
        return stimuli


class _ShardJob(NamedTuple):
    """Synthesizes one shard of sources, in a thread or on a Dask worker."""

    method: str
    seed: int
    identity: Identity
    versions: dict[str, str]
    directory: Path

    def run_shard(self, synthesizer: "Synthesizer", sources: Sequence[Source]) -> list[_Outcome]:
        check_worker_identity((self.identity, self.versions), (synthesizer.identity, get_versions(self.method)))
        outcomes: dict[str, _Outcome] = {}
        prepared = []
        for source in sources:
            try:
                prepared.append((source, synthesizer.prepare(source.read())))
            except TexcoreError as error:
                outcomes[source.id] = getattr(error, "reason", str(error))
        outcomes |= synthesizer.batcher(partial(self._run_batch, synthesizer), prepared)
        return [outcomes[source.id] for source in sources]

    def _run_batch(
        self, synthesizer: "Synthesizer", prepared: Sequence[tuple[Source, np.ndarray]]
    ) -> Iterable[tuple[str, _Outcome]]:
        from texcore.synthesis.synthesizer import Batch, is_flat

        sources, arrays = zip(*prepared, strict=True)
        # The seed includes the method, or two methods' stimuli for one id would share their noise.
        digests = [bytes.fromhex(hash_values(self.seed, self.method, source.id)) for source in sources]
        generators = [np.random.RandomState(np.frombuffer(digest, "<u4")) for digest in digests]
        checkpoint = self.directory / f"{hash_values([source.file_name for source in sources])[:32]}.checkpoint"
        results = synthesizer.make(Batch(list(arrays), generators, checkpoint))
        checkpoint.unlink(missing_ok=True)
        for source, (pixels, details) in zip(sources, results, strict=True):
            if not np.isfinite(pixels).all() or is_flat(pixels):
                yield source.id, f"its {self.method} synthesis came out blank"
            else:
                yield source.id, (_encode_png(pixels, details), details)


def _encode_png(pixels: np.ndarray, details: Details) -> bytes:
    metadata, buffer = PngInfo(), io.BytesIO()
    metadata.add_text(_PNG_DETAILS_KEY, json.dumps(details))
    Image.fromarray(pixels.astype(np.uint8)).save(buffer, "PNG", pnginfo=metadata, compress_level=1)
    return buffer.getvalue()
