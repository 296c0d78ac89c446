"""SAM 2's mask decoder, rearranged for many prompts on one image. The weights and the result are the same.

A prompt has a few tokens and the image a thousand, so each attention's projections are folded into the prompt's side.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class MaskDecoding:
    def __init__(self, model: Any, levels: list[Tensor]) -> None:
        """`levels` are one image's features, finest first, each (1, channels, side, side)."""
        finest, fine, coarse = (level[0] for level in levels)
        self._decoder, self._side = model.mask_decoder, coarse.shape[-1]
        self._image = coarse.flatten(1).T + model.prompt_encoder.no_mask_embed.weight
        self._places = model.get_image_wide_positional_embeddings()[0].flatten(1).T
        self._placed: dict[Any, Tensor] = {}
        # Each coarse pixel's own finer pixels, in the order in which upscaling yields them.
        side = self._side
        self._fine = fine.view(-1, side, 2, side, 2).permute(1, 3, 2, 4, 0).reshape(side * side, -1)
        self._finest = finest.view(-1, side, 2, 2, side, 2, 2).permute(1, 4, 2, 5, 3, 6, 0).reshape(4 * side * side, -1)

    def __call__(self, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """From (P, T, C) embedded prompts: (P, 4, h, w) mask logits, and the (P, 4) estimates of their IoU."""
        decoder, transformer = self._decoder, self._decoder.transformer
        outputs = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        tokens = given = torch.cat([outputs.expand(len(prompts), -1, -1), prompts.to(outputs.dtype)], dim=1)
        image = self._image.expand(len(prompts), -1, -1)
        for layer in transformer.layers:
            asking = (tokens if layer.skip_first_layer_pe else tokens + given)[None]
            heard = layer.self_attn(asking, asking, tokens[None])[0][0]
            tokens = layer.layer_norm1(heard if layer.skip_first_layer_pe else tokens + heard)
            tokens = layer.layer_norm2(tokens + self._read(layer.cross_attn_token_to_image, tokens + given, image))
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            image = layer.layer_norm4(self._write(layer.cross_attn_image_to_token, tokens + given, tokens, image))
        tokens = tokens + self._read(transformer.final_attn_token_to_image, tokens + given, image)
        tokens = transformer.layer_norm_final_attn(tokens)
        filters = [mlp(tokens[:, 2 + index]) for index, mlp in enumerate(decoder.output_hypernetworks_mlps)]
        return self._masks(image, torch.stack(filters, dim=1)), decoder.iou_prediction_head(tokens[:, 1])

    def _read(self, attention: Any, tokens: Tensor, image: Tensor) -> Tensor:
        shares = self._scores(attention, attention.q_proj(tokens), attention.k_proj, image).softmax(dim=3)
        gathered = (shares.flatten(1, 2) @ image).unflatten(1, shares.shape[1:3])
        values = torch.einsum("phtc,hdc->pthd", gathered, _by_head(attention, attention.v_proj.weight))
        return attention.o_proj(values.flatten(2) + attention.v_proj.bias)

    def _write(self, attention: Any, keys: Tensor, tokens: Tensor, image: Tensor) -> Tensor:
        shares = self._scores(attention, attention.k_proj(keys), attention.q_proj, image).softmax(dim=2)
        values = attention.v_proj(tokens).unflatten(2, (attention.num_attention_heads, -1))
        values = torch.einsum("pthd,hdc->phtc", values, _by_head(attention, attention.o_proj.weight.T))
        # Each head's shares add up to one, so the bias can ride on them.
        values = values + attention.o_proj.bias / attention.num_attention_heads
        return torch.baddbmm(image, shares.flatten(1, 2).mT, values.flatten(1, 2))

    def _scores(self, attention: Any, projected: Tensor, for_image: Any, image: Tensor) -> Tensor:
        """(prompts, heads, tokens, pixels), between projected tokens and `for_image(image + places)`."""
        if for_image not in self._placed:
            self._placed[for_image] = _by_head(attention, for_image(self._places).T)
        heads = attention.scaling * projected.unflatten(2, (attention.num_attention_heads, -1))
        folded = torch.einsum("pthd,hdc->phtc", heads, _by_head(attention, for_image.weight))
        placed = heads.transpose(1, 2) @ self._placed[for_image]
        return torch.baddbmm(placed.flatten(1, 2), folded.flatten(1, 2), image.mT).view(placed.shape)

    def _masks(self, image: Tensor, filters: Tensor) -> Tensor:
        decoder, side, norm = self._decoder, self._side, self._decoder.upscale_layer_norm
        masks = []
        for pixels, own in zip(image, filters, strict=True):  # one at a time stays in the processor's cache
            fine = _upscaled(pixels, decoder.upscale_conv1, self._fine)
            fine = functional.gelu(functional.layer_norm(fine, fine.shape[1:], norm.weight, norm.bias, norm.eps))
            masks.append(own @ functional.gelu(_upscaled(fine, decoder.upscale_conv2, self._finest)).T)
        nested = torch.stack(masks).unflatten(2, (side, side, 2, 2, 2, 2))
        return nested.permute(0, 1, 2, 4, 6, 3, 5, 7).reshape(len(image), -1, 4 * side, 4 * side)


def _by_head(attention: Any, rows: Tensor) -> Tensor:
    return rows.unflatten(0, (attention.num_attention_heads, -1))


def _upscaled(pixels: Tensor, layer: Any, skipped: Tensor) -> Tensor:
    """A transposed convolution of size and stride 2 makes four rows of each."""
    weight = layer.weight.permute(0, 2, 3, 1).flatten(1)
    return torch.addmm(skipped, pixels, weight).view(-1, len(layer.bias)).add_(layer.bias)
