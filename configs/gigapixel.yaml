# A hash grid and a small HOSC network, tuned for speed. docs/training.md explains the settings.
task: image
data:
  dataset: image
  batch_size: 32768
model:
  activation: {class_path: hosc, init_args: {beta: 1, omega: 30}}
  encoding:
    class_path: hashgrid
    init_args: {levels: 8, features: 2, finest: 0.5, max_share: 0.25, max_parameters: 4194304}
  loss: mse
  width: 64
  depth: 2
  normalization: standard
  in_holes: 0.5
  optimizer:
    class_path: layer_soap
    init_args: {lr: 1.0e-3, betas: [0.8, 0.99], slow_weight: 1}
  table_lr: 0.03
  lr_scheduler: {class_path: linear, init_args: {warmup_steps: 10}}
budget: {epochs: 6, min_steps: 1000, max_steps: 50000}
trainer:
  precision: bf16-mixed
cuda:
  data: {batch_size: 262144}
  model: {optimizer: {precondition_frequency: 20}}
  budget: {epochs: 40, min_steps: 2000, max_steps: 50000}
  trainer: {precision: 16-mixed}
presets:
  siren: &sine {}
  finer: *sine
  scaled_sine: *sine
  hosc_finer: *sine
  gauss:
    model: {activation: {scale: 2}, optimizer: {lr: 1.0e-2}}
  wire:
    model: {activation: {omega: 2, scale: 1.5}, optimizer: {lr: 1.0e-2}}
  default:
    model: {optimizer: {lr: 1.0e-2}}
