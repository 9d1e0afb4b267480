# The paper's 3 x 256 HOSC network, tuned for speed. docs/training.md explains the settings.
task: audio
data:
  dataset: audio
  batch_size: 4096
model:
  activation:
    class_path: hosc
    init_args: {beta: 1, omega: 30, first_omega: 20000, max_gain: 2.2}
  encoding: identity
  loss: mse
  width: 256
  depth: 3
  calibration: 15000
  normalization: standard
  optimizer: {class_path: layer_soap, init_args: {lr: 2.0e-4, betas: [0.8, 0.99], slow_weight: 1}}
  first_layer_lr: 0.01
  lr_scheduler: {class_path: linear, init_args: {warmup_steps: 30}}
budget: {epochs: 30, min_steps: 400, max_steps: 10000}
trainer:
  precision: bf16-mixed
cuda:
  data: {batch_size: 32768}
  model: {optimizer: {precondition_frequency: 20}}
  budget: {epochs: 600, min_steps: 1000, max_steps: 30000}
  trainer: {precision: 16-mixed}
presets:
  siren: &sine
    model: {activation: {first_omega: 20000, max_gain: 2.2}}
  finer: &chirp
    model: {activation: {first_omega: 8000, max_gain: 2.2}}
  scaled_sine: *sine
  hosc_finer: *chirp
  wire:
    model:
      activation: {omega: 2, scale: 1.5, first_omega: 20000, first_scale: 1}
      optimizer: {lr: 3.0e-3}
  # Non-periodic activations get their frequencies from Fourier features.
  gauss:
    model:
      activation: {scale: 2}
      encoding: &fourier {class_path: fourier, init_args: {sigma: 2000}}
      first_layer_lr: 1
      optimizer: {lr: 3.0e-3}
  relu: &plain
    model: {encoding: *fourier, first_layer_lr: 1, optimizer: {lr: 5.0e-3}}
  default: *plain
