"""The six checkpoints that Ground3D-LMM's authors published, read as they are."""

import re
from pathlib import Path

from ground3d_ros.models.point_language.chat import ADDED_TOKENS
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.network import LANGUAGE, PointLanguageModel
from ground3d_ros.models.point_language.stored import Stored
from ground3d_ros.settings.language_models import RELEASED_VARIANTS
from ground3d_ros.types import Ground3dError

DEFAULT_CHECKPOINT = "amolharsh/Ground3D-LMM-4B-Joint"
FILE_NAME = "pytorch_model.pth"
QWEN = "decoder.reason_model.base_model.model."
UNUSED = re.compile(r"^(type_embedding|pred_iou_proj)\.|(num_batches_tracked|lm_head\.weight)$")
QWEN3_TABLE_ROWS, QWEN3_TOKENS = 151_936, 151_669

# The weights were trained on these exact words (github.com/AmolHarsh/ground3d-lmm, Apache-2.0).
_ROLE = (
    "\nYou are an AI visual assistant analyzing a 3D point-cloud scene. "
    "Your task is to provide spatial analysis based on the point-cloud data"
)
_TAGS = (
    ".\nPlease include in your response the objects or object parts annotated with "
    "<p>object name</p><SEG> or <p>part name</p><SEG>.\n"
    "When you see <name> trigger, just answer the name of the object or part.\n"
)
_ASK = (
    "{point}. Don't change the order of the objects or parts, follow the order in the question.\n"
    "The question is: {question}.\n"
)
PROMPT_A = (
    f"{_ROLE}{_TAGS}When you see <sentence> trigger, just return the whole sentence and include them into segment "
    "tokens like <p>sentence</p><SEG>.\n"
    f"Please answer the question using only the provided point-cloud information: {_ASK}"
)
PROMPT_B = f"{_ROLE} and the given image{_TAGS}The point-cloud data is {_ASK}"


def design_of(variant: str, lora_rank: int) -> Design:
    one_view, has_images = variant.startswith("4B"), variant.endswith("Joint")
    suffixes = {"4B": "<SEG>", "ScanRefer": "<sentence>", "Reason3D": "<SEG><name>"}
    return Design(
        encoder="ground3d",
        language_model="Qwen/Qwen3-VL-4B-Instruct",
        width=32,
        lora_rank=lora_rank,
        one_view=one_view,
        images=(1 if one_view else 20) if has_images else 0,
        prompt=PROMPT_B if has_images and not one_view else PROMPT_A,
        dialogue_prompt=PROMPT_B,
        question_suffix=suffixes[variant.split("-")[0]],
        plain_chatml=True,
        repetition_penalty=1.2,
    )


def recognize(path: Path, tensors: dict[str, Stored], variant: str) -> Design:
    """The variants have the same tensors and different prompts, so a guess would fail silently."""
    ranks = [entry.shape[0] for name, entry in tensors.items() if name.endswith("lora_A.default.weight")]
    if not ranks:
        raise Ground3dError(f"{path} is no Ground3D-LMM checkpoint: it holds no lora_A.default.weight.")
    rank = max(set(ranks), key=ranks.count)
    if variant == "auto":
        spelled = {name.lower(): name for name in RELEASED_VARIANTS}
        named = re.findall(f"(?:ground3d-lmm-|/)({'|'.join(spelled)})", path.absolute().as_posix().lower())
        if not named and rank != 16:  # only 4B-Joint has that rank
            raise Ground3dError(
                f"The name of {path} does not say which model it is. "
                f"Set checkpoint_variant to one of {', '.join(RELEASED_VARIANTS)}."
            )
        variant = spelled[named[-1]] if named else "4B-Joint"
    return design_of(variant, rank)


def name_in_file(name: str) -> str:
    """What a released file calls this tensor of ours."""
    if name == "added_embeddings":
        return f"{QWEN}model.language_model.embed_tokens.weight"
    for ours, theirs in ((LANGUAGE, QWEN), ("mask_decoder.", "decoder."), ("encoder.point2", "decoder.point2")):
        if name.startswith(ours):
            return theirs + name.removeprefix(ours)
    return name.removeprefix("encoder.")


def added_rows(network: PointLanguageModel, table: Stored) -> Stored:
    """The added tokens were trained in the spare rows of Qwen's table."""
    first = network.chat.first_added_id
    last = first + len(ADDED_TOKENS)
    if last > table.shape[0] or (table.shape[0] == QWEN3_TABLE_ROWS and first != QWEN3_TOKENS):
        raise Ground3dError(
            f"The language model's tokenizer has {first} tokens, so it is not the one that {table.file} was "
            "trained with. Leave language_model empty, or name an unchanged copy of Qwen3-VL."
        )
    return Stored((len(ADDED_TOKENS), *table.shape[1:]), lambda: table.read()[first:last].clone(), table.file)
