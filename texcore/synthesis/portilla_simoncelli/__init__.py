"""Grey textures with a source's joint wavelet statistics (Portilla and Simoncelli 2000)."""

from typing import Annotated

from pydantic import Field, model_validator

from texcore.synthesis.synthesizer import Settings, Size, Synthesizer


class PortillaSimoncelli(Settings):
    """The defaults follow de Paolis et al. (2026)."""

    size: Size = 256
    scales: Annotated[int, Field(ge=1, le=8)] = 5
    orientations: Annotated[int, Field(ge=2, le=8)] = 4
    neighbourhood: Annotated[int, Field(ge=3, le=15)] = 7
    iterations: Annotated[int, Field(ge=1)] = 10
    acceleration: Annotated[float, Field(ge=0, lt=1)] = 0.8

    @model_validator(mode="after")
    def _check_sizes(self) -> "PortillaSimoncelli":
        if self.neighbourhood % 2 == 0:
            raise ValueError(f"neighbourhood must be odd; got {self.neighbourhood}")
        multiple, min_size = 2 ** (self.scales + 1), (self.neighbourhood + 1) * 2**self.scales
        if self.size % multiple or self.size < min_size:
            requirement = f"a multiple of {multiple} and at least {min_size}"
            raise ValueError(f"size must be {requirement} for scales={self.scales}; got {self.size}")
        return self

    def load(self, device: str) -> Synthesizer:
        from texcore.synthesis.portilla_simoncelli.iteration import load_synthesizer

        return load_synthesizer(self, device)
