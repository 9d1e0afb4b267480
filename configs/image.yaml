# The paper's 3 x 256 HOSC network, tuned for speed. docs/training.md explains the settings.
task: image
data:
  dataset: image
  batch_size: {per_root: 12, least: 4096, most: 8192}
model:
  activation:
    class_path: hosc
    init_args:
      beta: 1
      first_beta: 2
      omega: 30
      first_omega: 215
      first_init: radial
      radial_power: 1.25
      max_gain: 2.2
  encoding: identity
  loss: mse
  width: 256
  depth: 3
  calibration: 100
  normalization: standard
  between: 0.5
  in_holes: 0.5
  optimizer: {class_path: layer_soap, init_args: {lr: 4.0e-4, betas: [0.8, 0.99], slow_weight: 1}}
  first_layer_lr: 0.3
  lr_scheduler: {class_path: linear, init_args: {warmup_steps: 10}}
budget: {epochs: 110, min_steps: 100, max_steps: 3000}
trainer:
  precision: bf16-mixed
cuda:
  data: {batch_size: {per_root: 64, least: 16384, most: 65536}}
  model: {optimizer: {precondition_frequency: 40}}
  budget: {epochs: 500, min_steps: 1000, max_steps: 10000}
  trainer: {precision: 16-mixed}
presets:
  siren: &sine
    model: {activation: {first_omega: 250, first_init: radial, max_gain: 2.2}}
  finer: &chirp
    model: {activation: {first_omega: 130, first_init: radial, max_gain: 2.2}}
  scaled_sine: *sine
  hosc_finer: *chirp
  wire:
    model:
      activation: {omega: 2, scale: 1.5, first_omega: 100, first_scale: 1}
      optimizer: {lr: 3.0e-3}
  # Non-periodic activations get their frequencies from Fourier features.
  gauss:
    model:
      activation: {scale: 2}
      encoding: &fourier {class_path: fourier, init_args: {sigma: 12}}
      first_layer_lr: 1
      optimizer: {lr: 3.0e-3}
  relu: &plain
    model: {encoding: *fourier, first_layer_lr: 1, optimizer: {lr: 5.0e-3}}
  default: *plain
