"""The usual ways of doing what the language model backends do, to check and to time ours against."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ground3d_ros.models.ground3d.sparse import Grid
from ground3d_ros.models.point_language.chat import POINT, Turn
from ground3d_ros.models.point_language.network import EncodedScene, PointLanguageModel


class SpconvGrid:
    """Stands in for a `Grid`, with every convolution done by spconv. On a CPU, use one thread."""

    def __init__(self, tensor: Any, level: int = 0) -> None:
        self.tensor, self.level = tensor, level

    @classmethod
    def like(cls, grid: Grid) -> "SpconvGrid":
        from spconv.pytorch import SparseConvTensor

        return cls(SparseConvTensor(grid.voxels.float(), _batched(grid.voxels), grid.shape.tolist(), 1))

    def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
        self.tensor = _apply("SubMConv3d", f"same{self.level}", self.tensor, features, weight)
        return self.tensor.features

    def halved(self) -> tuple["SpconvGrid", Any, Any]:
        fine, coarse, key = self, SpconvGrid(None, self.level + 1), f"down{self.level}"

        class Down:
            def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
                coarse.tensor = _apply("SparseConv3d", key, fine.tensor, features, weight)
                return coarse.tensor.features

        class Up:
            def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
                return _apply("SparseInverseConv3d", key, coarse.tensor, features, weight).features

        return coarse, Down(), Up()


def _batched(voxels: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(voxels[:, :1]), voxels], dim=1).int()


def _apply(kind: str, key: str, tensor: Any, features: Tensor, weight: Tensor) -> Any:
    return torch.func.functional_call(
        _layer(kind, key, weight.shape), {"weight": weight}, tensor.replace_feature(features)
    )


@cache
def _layer(kind: str, key: str, shape: torch.Size) -> Any:
    import spconv.pytorch

    stride = {"stride": 2} if kind == "SparseConv3d" else {}
    return getattr(spconv.pytorch, kind)(shape[-1], shape[0], shape[1], bias=False, indice_key=key, **stride).eval()


@torch.no_grad()
def reply_in_two_passes(
    network: PointLanguageModel, scene: EncodedScene, turns: Sequence[Turn], max_tokens: int
) -> tuple[tuple[int, ...], Tensor]:
    """Ground3D-LMM's own procedure: `generate` on the whole prompt, then a pass over prompt and reply for masks."""
    model, chat = network.language_model, network.chat
    prompt = torch.tensor([network.prompt(scene, turns).ids], device=network.device)
    point_id = chat.control_ids[POINT]

    def inputs(ids: Tensor) -> dict[str, Tensor]:
        if scene.patches is None:
            return {"input_ids": ids}
        images = {"pixel_values": scene.patches.pixels, "image_grid_thw": scene.patches.grids}
        is_image = (ids == model.config.image_token_id).int()
        return {"input_ids": ids, "mm_token_type_ids": is_image} | {key: images[key].to(ids.device) for key in images}

    def put_points(_: Any, ids: tuple[Tensor], embedded: Tensor) -> Tensor:
        return embedded.masked_scatter((ids[0] == point_id)[..., None], scene.tokens.to(embedded.dtype))

    states: list[Tensor] = []
    with model.get_input_embeddings().register_forward_hook(put_points):
        whole = model.generate(
            **inputs(prompt),
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            repetition_penalty=network.design.repetition_penalty,
            max_new_tokens=max_tokens,
            eos_token_id=list(chat.stop_ids),
            pad_token_id=min(chat.stop_ids),
            suppress_tokens=list(range(point_id, network.text_config.vocab_size)),
        )
        with model.get_decoder().layers[-1].register_forward_hook(lambda _, __, output: states.append(output)):
            model(**inputs(whole), use_cache=False)
    ids, spoken = whole[0, prompt.shape[1] :].tolist(), states[0][0, prompt.shape[1] :]
    return tuple(ids), network.mask_logits(scene, [network.phrases(ids, spoken)])[-1].cpu()
