"""The batik paper's training as a plain torch loop: the reference for a test and the baseline of a benchmark."""

import copy

import numpy as np
import torch
from sklearn.metrics import f1_score
from torchvision import transforms

from texcore.data.views import Augmented

PREPROCESS = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


def train_head(backbone, head, dataset, split, probe, seed, size=224):
    """Return the validation macro-F1 and loss by epoch, and the test predictions of the best epoch."""
    train, validation, test = split
    targets = torch.tensor(np.unique(dataset.labels, return_inverse=True)[1])
    optimizer = torch.optim.AdamW(head.parameters(), lr=1e-3, weight_decay=1e-4)

    def compute_logits(images):
        with torch.no_grad():
            features = backbone(torch.stack([PREPROCESS(transforms.Resize((size, size))(image)) for image in images]))
        return head(features)

    def evaluate_rows(rows):
        batches = np.array_split(rows, -(-len(rows) // 16))
        return torch.cat([compute_logits(map(dataset.image, batch)) for batch in batches]).detach()

    history, checkpoints = [], []
    for batches in probe.schedule(len(train), seed):
        for batch, views in batches:
            rows = train[batch]
            images = [Augmented(int(view), 15)(dataset.image(row)) for row, view in zip(rows, views, strict=True)]
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(compute_logits(images), targets[rows]).backward()
            optimizer.step()
        scores, truth = evaluate_rows(validation), targets[validation]
        loss = torch.nn.functional.cross_entropy(scores, truth).item()
        history.append((f1_score(truth, scores.argmax(1), average="macro", zero_division=0), loss))
        checkpoints.append(copy.deepcopy(head.state_dict()))
    head.load_state_dict(checkpoints[np.argmax(np.array(history)[:, 0])])
    return np.array(history), evaluate_rows(test).argmax(1).numpy()
