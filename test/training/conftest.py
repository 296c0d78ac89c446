"""Three generated rooms, and a recipe around a language model that is small enough to train in seconds."""

import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from benchmarks.random_models import small_tokenizer
from ground3d_ros.settings import Settings
from ground3d_ros.training.layout import entries
from ground3d_ros.training.making import Order, from_rooms

RECIPE = """
design:
  language_model: {}
  language_layers: 1
  width: 24
  mask_width: 16
  mask_layers: 2
  lora_rank: 4
  scene_tokens: 4
  points: 4000
  voxel_size_m: 0.1
  query_words: true
  places: false
lessons: {{tint: 0.1, scale: 0.1, warp_m: 0.05}}
masks: {{trains: masks, steps: 3, batch: 2, dialogues: 4, rate: 1e-3, encoder_rate: 1e-3}}
joint: {{steps: 9, batch: 3, dialogues: 2, rate: 1e-3, encoder_rate: 1e-3, language_rate: 1e-3}}
"""


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    from_rooms(Order(folder, Settings(voxel_size_m=0.02), points=4000, val_share=0.3, hints=False, seed=0), 3)
    return folder


@pytest.fixture(scope="session")
def samples(rooms):
    return [entry.load() for split in ("train", "val") for entry in entries(rooms, split)]


@pytest.fixture(scope="session")
def recipe(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    said = (f"{one.question} {one.answer}" for sample in samples for talk in sample.dialogues for one in talk)
    tokenizer = small_tokenizer(" ".join(said))
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "tiny.yaml").write_text(RECIPE.format(folder))
    return str(folder / "tiny.yaml")
