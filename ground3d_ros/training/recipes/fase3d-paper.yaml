# Fase3D's first stage, for whole rooms: 7 days on four A100s. Its second is 30,000 steps of the same on one task:
# add --start-from and --set joint.steps=30000. The mask loss is ours; the paper has text alone.
design:
  encoder: fase3d
  language_model: Qwen/Qwen2.5-3B-Instruct
  lora_rank: 768
  lora_layers: 8
  scene_tokens: 256
lessons: {yaw_degrees: 5}
joint: {steps: 100000, batch: 8, rate: 1e-4, encoder_rate: 1e-4, language_rate: 1e-4, warmup_steps: 1000, weight_decay: 0.1}
