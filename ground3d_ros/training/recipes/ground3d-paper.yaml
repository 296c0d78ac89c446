# Ground3D-LMM's Joint recipe, for single views with their images. The paper's encoder rate of 1e-6 is for a U-Net
# that starts from SSTNet's weights. This one starts fresh, so all rates are 1e-4, as they are in the authors' code.
design:
  encoder: ground3d
  language_model: Qwen/Qwen3-VL-4B-Instruct
  width: 32
  lora_rank: 16
  one_view: true
  images: 1
  question_suffix: <SEG>
  plain_chatml: true
lessons: {scale: 0.2, warp_m: 0.1}
joint: {epochs: 10, batch: 4, dialogues: 10, chained: true, decay: polynomial, clip: 10}
