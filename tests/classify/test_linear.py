"""The NumPy linear head matches torch."""

import numpy as np
import torch

from texcore.classify.linear import LinearHead


def test_linear_head_matches_torch_adamw():
    rng = np.random.RandomState(0)
    x, y = rng.normal(size=(40, 9)).astype(np.float32), rng.randint(0, 4, 40)
    head, layer = LinearHead(9, 4, rng, rate=1e-2, decay=0.1), torch.nn.Linear(9, 4)
    layer.load_state_dict(
        {"weight": torch.tensor(head.parameters[:, :-1]), "bias": torch.tensor(head.parameters[:, -1])}
    )
    optimizer = torch.optim.AdamW(layer.parameters(), lr=1e-2, weight_decay=0.1)
    for _ in range(100):
        head.step(x, y)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(layer(torch.tensor(x)), torch.tensor(y)).backward()
        optimizer.step()
    np.testing.assert_allclose(head.parameters[:, :-1], layer.weight.detach(), atol=1e-4)
