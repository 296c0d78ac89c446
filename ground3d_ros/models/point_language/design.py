"""Everything about a model but its weights. A checkpoint carries one."""

from dataclasses import dataclass, fields

from ground3d_ros.settings.setting import check, setting
from ground3d_ros.types import Ground3dError


@dataclass(frozen=True)
class Design:
    """The defaults are Fase3D's; `ground3d.released.design_of` gives Ground3D-LMM's."""

    encoder: str = setting("fase3d", "Which paper.", choices=("ground3d", "fase3d"))
    language_model: str = setting("Qwen/Qwen2.5-3B-Instruct", "Hub id or folder.")
    language_layers: int = setting(0, "Only this many are kept, with a head that copies. 0 for all.", between=(0, 128))
    width: int = setting(192, "Of a superpoint's feature. For Fase3D, a multiple of 24.", between=(4, 1536))
    mask_width: int = setting(256, "Of the mask decoder; a multiple of 8.", between=(8, 1024))
    mask_layers: int = setting(6, "Of the mask decoder.", between=(1, 12))
    lora_rank: int = setting(768, "Of each adapter.", between=(1, 1024))
    lora_layers: int = setting(8, "Fase3D adapts this many layers, from the first.", between=(0, 128))
    scene_tokens: int = setting(256, "Fase3D merges the superpoints into this many tokens.", between=(1, 4096))
    enhancer: bool = setting(True, "Whether Fase3D has its FFT context enhancer.")
    points: int = setting(100_000, "A view or room is thinned to about this many.", between=(1000, 1_000_000))
    voxel_size_m: float = setting(0.02, "Of Ground3D-LMM's U-Net.", between=(0.005, 0.2))
    hint_width: int = setting(0, "Of open_vocab's text embeddings as an extra input; 0 for none.", between=(0, 4096))
    query_words: bool = setting(False, "The mask query starts from the phrase's own word embeddings.")
    whole_dialogue: bool = setting(True, "It reads earlier turns always, and not just for a question that refers back.")
    places: bool = setting(True, "Fase3D was taught coordinate prompts and captions.")
    faintest_mask: float = setting(0.4, "A mask whose best chance is lower is no guess at all.", between=(0.0, 0.4))
    one_view: bool = setting(False, "Trained on single views, not on whole rooms.")
    images: int = setting(0, "Camera images in the prompt; Qwen3-VL only.", between=(0, 64))
    prompt: str = setting("{point}\n{question}", "The first user turn.")
    dialogue_prompt: str = setting("", "Takes the prompt's place once there is a second turn. Empty for the same.")
    question_suffix: str = setting("", "Follows every question.")
    plain_chatml: bool = setting(False, "Use Ground3D-LMM's chat format in place of the tokenizer's own.")
    repetition_penalty: float = setting(1.0, "On every token of prompt and reply.", between=(1.0, 10.0))

    def __post_init__(self) -> None:
        for entry in fields(self):
            check(entry, getattr(self, entry.name))
        if self.mask_width % 8 or (self.encoder == "fase3d" and self.width % 24):
            raise Ground3dError("A model's mask_width must be a multiple of 8, and Fase3D's width a multiple of 24.")
        if self.hint_width and not self.one_view:
            raise Ground3dError("Hints come from one keyframe, so a model with a hint_width must have one_view.")
        for prompt in (self.prompt, self.dialogue_prompt or self.prompt):
            if prompt.count("{point}") != 1 or "{question}" not in prompt.partition("{point}")[2]:
                raise Ground3dError(f"A prompt holds {{point}} once, then {{question}}; {prompt!r} does not.")
