"""Models with random weights, for the tests and the benchmarks. Nothing is downloaded."""

import json
import math
from pathlib import Path

import numpy as np
import torch
from accelerate import init_empty_weights
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoModelForImageTextToText,
    PreTrainedTokenizerFast,
    Qwen2Config,
    Qwen2ForCausalLM,
    Qwen3VLConfig,
)

from ground3d_ros.geometry.superpoints import superpoints
from ground3d_ros.models.ground3d import released
from ground3d_ros.models.ground3d.encoder import Ground3dEncoder
from ground3d_ros.models.point_language.chat import PLAIN_CHATML, Chat
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.models.point_language.network import PointLanguageModel

SPECIAL_TOKENS = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
# Text width, layers, heads, key heads, head width, MLP width; then vision width, blocks, heads.
SIZES = {
    "tiny": (64, 2, 4, 2, 16, 128, 32, 2, 2),
    "reduced": (512, 6, 8, 2, 64, 1920, 128, 4, 4),
    "full": (2560, 36, 32, 8, 128, 9728, 1024, 24, 16),
}
QWEN_3B = (2048, 36, 16, 2, 128, 11008)
UNUSED_SHAPES = {"type_embedding.weight": (3, 32)} | {
    f"pred_iou_proj.{layer}.{leaf}": shape
    for layer, width in ((0, 256), (2, 256), (4, 1))
    for leaf, shape in (("weight", (width, 256)), ("bias", (width,)))
}


def small_tokenizer(words: str = "", padded_to: int = 0) -> PreTrainedTokenizerFast:
    """Byte-level BPE in which each word of the prompts and of `words` is one token, as it nearly is in Qwen's."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    bpe.train_from_iterator([released.PROMPT_A, released.PROMPT_B, "user\nassistant\n", words], trainer)
    if padded_to:
        vocabulary, merges = bpe.get_vocab(), json.loads(bpe.to_str())["model"]["merges"]
        spare = range(len(vocabulary), padded_to - len(SPECIAL_TOKENS) - 1)
        bpe.model = models.BPE(vocabulary | {f"Ġw{row}": row for row in spare}, [tuple(pair) for pair in merges])
    bpe.add_special_tokens(SPECIAL_TOKENS)
    bpe.add_tokens(["<think>"])  # added but not special, as in Qwen's
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=PLAIN_CHATML
    )


def write_qwen(folder: Path, size: str, words: str = "") -> Path:
    """The configuration and tokenizer of a Qwen3-VL. At full size, the shapes are those of Qwen3-VL-4B."""
    width, layers, heads, key_heads, head_width, mlp_width, vision_width, blocks, vision_heads = SIZES[size]
    tokenizer = small_tokenizer(words, released.QWEN3_TOKENS if size == "full" else 0)
    sections = [head_width * share // 128 for share in (24, 20, 20)]
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": sections, "mrope_interleaved": True}
    text = {
        "vocab_size": released.QWEN3_TABLE_ROWS if size == "full" else len(tokenizer) + 6,
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "head_dim": head_width,
        "intermediate_size": mlp_width,
        "rope_parameters": rope,
    }
    vision = {
        "hidden_size": vision_width,
        "intermediate_size": 4 * vision_width,
        "depth": blocks,
        "num_heads": vision_heads,
        "out_hidden_size": width,
        "deepstack_visual_indexes": [5, 11, 17] if size == "full" else [0],
    }
    start, end, pad, video = tokenizer.convert_tokens_to_ids(SPECIAL_TOKENS[3:])
    ids = {"vision_start_token_id": start, "vision_end_token_id": end, "image_token_id": pad, "video_token_id": video}
    Qwen3VLConfig(text_config=text, vision_config=vision, tie_word_embeddings=True, **ids).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


class RandomValues:
    """Tensors that keep activations near 1. They are cut from one pool, since drawing billions would take minutes."""

    def __init__(self) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self._pool = torch.randn(1 << 22, generator=self._generator)

    def __call__(self, name: str, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        start, count = int(torch.randint(len(self._pool) // 2, (), generator=self._generator)), math.prod(shape)
        noise = self._pool[start : start + count]
        if len(shape) > 1:
            noise = noise * (0.2 if "lora_B" in name else 1) / math.prod(shape[1:]) ** 0.5
        else:
            noise = (0.1 * noise).exp() if name.endswith(("weight", "running_var")) else 0.1 * noise
        return noise.to(dtype).repeat(-(-count // len(noise)))[:count].reshape(shape).clone()


def write_text_qwen(folder: Path, size: str, words: str = "") -> Path:
    """A whole Qwen2 with no vision. At full size, the shapes are those of Qwen2.5-3B."""
    tokenizer = small_tokenizer(words, released.QWEN3_TOKENS if size == "full" else 0)
    width, layers, heads, key_heads, _, mlp_width = QWEN_3B if size == "full" else SIZES[size][:6]
    config = Qwen2Config(
        vocab_size=released.QWEN3_TABLE_ROWS if size == "full" else len(tokenizer),
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        intermediate_size=mlp_width,
        tie_word_embeddings=True,
    )
    with init_empty_weights():
        shapes = {name: tuple(tensor.shape) for name, tensor in Qwen2ForCausalLM(config).state_dict().items()}
    del shapes["lm_head.weight"]
    config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    values = RandomValues()
    save_file(
        {name: values(name, shape, torch.bfloat16) for name, shape in shapes.items()}, folder / "model.safetensors"
    )
    return folder


def released_state(qwen: Path, rank: int = 16) -> dict[str, torch.Tensor]:
    """The keys, shapes and types of a released checkpoint on this Qwen3-VL."""
    design, config = released.design_of("4B-Joint", rank), Qwen3VLConfig.from_pretrained(qwen)
    with init_empty_weights():
        encoder = Ground3dEncoder(design, config.text_config.hidden_size)
        language_model = AutoModelForImageTextToText.from_config(config)
        network = PointLanguageModel(design, encoder, language_model, Chat(small_tokenizer(), design))
    values = RandomValues()
    state = {name: values(name, shape, torch.float32) for name, shape in UNUSED_SHAPES.items()}
    for name, tensor in network.state_dict().items():
        if name != "added_embeddings" and not name.endswith("lm_head.weight"):
            dtype = torch.bfloat16 if network.pretrained_name(name) else tensor.dtype
            state[released.name_in_file(name)] = values(name, tuple(tensor.shape), dtype)
    return state | {f"{released.QWEN}lm_head.weight": state[released.name_in_file("added_embeddings")]}


def generated_room(points: int, side_m: float = 4.0, boxes: int = 25, seed: int = 0) -> Cloud:
    """A floor with boxes on it, sampled evenly, with a fused surface's noise."""
    rng = np.random.default_rng(seed)
    sizes = np.vstack([[side_m, side_m, 0], rng.uniform(0.04, 0.25, (boxes, 3)) * side_m])
    corners = rng.uniform(0, side_m - sizes) * [1, 1, 0]
    # Five faces of each box: its index, the axis that the face is across, and which end.
    box, axis, end = np.array([(b, a, e) for b in range(boxes + 1) for a in range(3) for e in (0, 1) if a < 2 or e]).T
    areas = sizes[box, (axis + 1) % 3] * sizes[box, (axis + 2) % 3]
    face = rng.choice(len(box), points, p=areas / areas.sum())
    across = np.eye(3)[axis[face]]
    within = np.where(across, end[face, None], rng.random((points, 3)))
    positions = (corners[box[face]] + within * sizes[box[face]] + rng.normal(0, 0.002, (points, 3))).astype(np.float32)
    normals = across * (2 * end[face, None] - 1) + rng.normal(0, 0.2, (points, 3))
    normals = (normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)
    colors = rng.integers(0, 256, (boxes + 1, 3), np.uint8)[box[face]]
    return Cloud(positions, colors, normals, superpoints(positions, normals, 2000))
