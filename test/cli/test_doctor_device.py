import importlib
import logging

import pytest

from ground3d_ros.cli import doctor
from ground3d_ros.settings import Settings
from ground3d_ros.viewing.findings import Level


@pytest.mark.parametrize(
    ("device", "level", "words"), [("auto", Level.WARNING, "kernels fail"), ("cuda", Level.FAULT, "cpu")]
)
def test_cuda_that_is_reported_but_fails_is_named(monkeypatch, caplog, device, level, words):
    import torch

    from ground3d_ros.models import device as devices

    if torch.cuda.is_available():
        pytest.skip("needs a torch whose CUDA kernels fail")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "choose_device", devices.choose_device.__wrapped__)
    monkeypatch.setattr("ground3d_ros.engine.fetch", lambda _: None)
    # The check goes offline and quiet, which must not last: the hub reads its variable once, on import.
    importlib.import_module("huggingface_hub.constants")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    caplog.set_level(logging.ERROR, "ground3d_ros")
    finding = next(doctor._check_models(Settings(device=device)))
    assert finding.level is level and words in finding.text
