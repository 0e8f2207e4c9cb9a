"""The batik paper's config."""

from collections.abc import Sequence
from dataclasses import dataclass

from texcore.classify import Probe
from texcore.data import DataSource
from texcore.features import ModelSpec
from texcore.papers.config import Config

PAPER_SEED = 42


@dataclass(frozen=True, kw_only=True)
class BatikConfig(Config):
    """``seeds`` is their count, from the paper's plus ``seed`` upwards. The paper leaves out unreadable files."""

    probe_dataset: DataSource = "batik"
    probe_per_class: int | None = None
    probe_models: Sequence[ModelSpec] = ()
    augmentation: str = "fresh"
    pool: int = 4
    seeds: int = 10
    skip_unreadable: bool = True

    @property
    def first_seed(self) -> int:
        return PAPER_SEED + self.seed

    @property
    def probe(self) -> Probe:
        return Probe(augmentation=self.augmentation, pool=self.pool)
