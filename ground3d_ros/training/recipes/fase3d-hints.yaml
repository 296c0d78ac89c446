# The checkpoint that the fase3d backend ships with. It needs a data set made with --hints.
design:
  encoder: fase3d
  language_model: HuggingFaceTB/SmolLM2-135M-Instruct
  language_layers: 2
  width: 48
  mask_width: 48
  mask_layers: 1
  lora_rank: 16
  scene_tokens: 8
  points: 16000
  hint_width: 768
  query_words: true
  whole_dialogue: false
  places: false
  faintest_mask: 0.005
  one_view: true
  plain_chatml: true
lessons: {parts: false, pick_weight: 5, by_size: true, dice_weight: 1, tint: 0.3, scale: 0.3}
masks: {trains: masks, steps: 900, dialogues: 32, rate: 1e-2, encoder_rate: 3e-4, warmup_steps: 30}
joint: {steps: 1140, dialogues: 10, rate: 2e-4, encoder_rate: 1e-5, language_rate: 2e-3, warmup_steps: 10}
