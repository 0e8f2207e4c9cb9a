"""The perception paper's stimulus sets."""

import timm

from texcore.papers.perception.config import PerceptionConfig
from texcore.papers.perception.stimuli import synthesize_sets


def test_missing_weights_or_data_are_not_run(image_directory, monkeypatch):
    def raise_connection_error(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(timm, "create_model", raise_connection_error)
    specs = [{"method": "gatys"}, {"method": "noise", "per_class": 3}]
    study = synthesize_sets(PerceptionConfig(source=image_directory, sets=specs, classes=2))
    assert study.summary["status"].tolist() == ["not run", "measured"]
    assert "vgg19_bn" in study.summary["reason"][0]
    assert study.sets["noise"].dataset.labels.tolist() == list("aaabbb")
    assert set(synthesize_sets(PerceptionConfig(source="dtd", sets=specs)).summary["status"]) == {"not run"}
