"""The CUDA path against the CPU."""

import pytest
import torch

from ground3d_ros.backends.point_language.regions import Survey
from ground3d_ros.models.ground3d import sparse
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Prefixes, Speaker, Stepper

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
CUDA = torch.device("cuda")


@pytest.mark.parametrize("precision", ["float32", "half", "4bit"])
@torch.inference_mode()
def test_the_gpu_marks_what_the_cpu_marks(taught, load_taught, snapshot, precision):
    if precision == "4bit":
        pytest.importorskip("bitsandbytes")
    outcomes = []
    for network in (load_taught(taught), load_taught(taught, CUDA, precision)):
        (region,) = Survey(snapshot, network.design, 2000).regions(1)
        scene, speaker, prefixes = network.encode(region.cloud, region.images), Speaker(network), Prefixes(0)
        replies = [speaker.reply(scene, [Turn("How tall is the crate?")], prefixes, 20) for _ in range(2)]
        outcomes.append([(reply.phrases, (reply.mask_logits > 0).tolist()) for reply in replies])
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("precision", ["half", "4bit"])
@torch.inference_mode()
def test_decoding_is_a_cuda_graph(taught, load_taught, precision):
    if precision == "4bit":
        pytest.importorskip("bitsandbytes")
    assert isinstance(Stepper(load_taught(taught, CUDA, precision), 64).step.__self__, torch.cuda.CUDAGraph)


@pytest.mark.parametrize("with_spconv", [False, True])
@torch.inference_mode()
def test_the_unet_on_the_gpu_matches_the_cpu(random_state, load_released, room, monkeypatch, with_spconv):
    if with_spconv and not sparse.spconv_takes_over(CUDA):
        pytest.skip("needs a GPU build of spconv")
    expected = load_released(random_state).encoder(room)
    monkeypatch.setattr(sparse, "spconv_takes_over", lambda _: with_spconv)
    torch.testing.assert_close(
        load_released(random_state, device=CUDA).encoder(room).cpu(), expected, atol=1e-3, rtol=0
    )
