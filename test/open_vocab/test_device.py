import pytest
import torch

from ground3d_ros import Ground3dError
from ground3d_ros.models.device import choose_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch whose CUDA kernels fail")
def test_cuda_that_is_reported_but_fails_gives_the_cpu_unless_it_was_asked_for(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device.__wrapped__("auto") == torch.device("cpu")
    assert "CUDA is reported but does not work" in caplog.text
    with pytest.raises(Ground3dError, match="The device 'cuda' does not work"):
        choose_device.__wrapped__("cuda")
