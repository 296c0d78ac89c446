# Ground3D-LMM on its paper's inputs (position, colour), small enough for one CPU core.
design:
  encoder: ground3d
  language_model: HuggingFaceTB/SmolLM2-135M-Instruct
  language_layers: 2
  width: 12
  voxel_size_m: 0.08
  mask_width: 96
  mask_layers: 1
  lora_rank: 16
  points: 16000
  query_words: true
  whole_dialogue: false
  faintest_mask: 0.03
  one_view: true
  plain_chatml: true
lessons: {by_size: true, tint: 0.04, scale: 0.08}
masks: {trains: masks, steps: 1500, dialogues: 32, rate: 2e-3, encoder_rate: 5e-3, warmup_steps: 100}
joint: {steps: 700, dialogues: 10, rate: 2e-5, encoder_rate: 1e-5, language_rate: 2e-3, warmup_steps: 10}
