"""Binary white noise: independent black and white pixels with probability 1/2. Only the source's id is used."""

import numpy as np

from texcore.synthesis.synthesizer import Batch, Result, Settings, Size, Synthesizer


class Noise(Settings):
    size: Size = 256

    def load(self, device: str) -> Synthesizer:
        def sample_batch(batch: Batch) -> list[Result]:
            return [(255 * rng.randint(2, size=(self.size, self.size)), {}) for rng in batch.randoms]

        return Synthesizer(lambda image: np.empty(0), sample_batch)
