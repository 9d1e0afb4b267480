# A hash grid and small HOSC networks, tuned for speed. docs/nerf.md explains the settings.
task: nerf
data:
  dataset: blender
  batch_size: 2048
model:
  activation: {class_path: hosc, init_args: {beta: 1, omega: 30}}
  encoding:
    class_path: hashgrid
    init_args: {levels: 6, features: 2, finest: 0.6, max_parameters: 1048576}
  loss: {class_path: volumetric, init_args: {alpha_weight: 0.3, spread_weight: 0.005}}
  width: 64
  depth: 0
  features: 15
  colour_width: 64
  colour_depth: 1
  density_gain: 40
  capture_damping: 0.1
  colour_gain: 8
  view_gain: 0.3
  calibration: 140
  even_share: 0.15
  samples: 8
  step_pixels: 1.2
  first_stride: 3
  optimizer:
    class_path: layer_soap
    init_args: {lr: 1.5e-3, betas: [0.8, 0.99], slow_weight: 1, eps: 1.0e-15}
  table_lr: 0.02
  table_decay: 0.3
  lr_scheduler: {class_path: cosine, init_args: {final_lr: 1.0e-15}}
budget: {epochs: 25, min_steps: 1000, max_steps: 6000}
trainer:
  precision: bf16-mixed
cuda:
  data: {batch_size: 8192}
  model: {optimizer: {precondition_frequency: 20}}
  budget: {epochs: 50, min_steps: 2000, max_steps: 30000}
  trainer: {precision: 16-mixed}
presets:
  siren: &sine {}
  finer: *sine
  scaled_sine: *sine
  hosc_finer: *sine
  gauss:
    model: {activation: {scale: 2}, optimizer: {lr: 1.0e-2}, density_gain: 4, colour_gain: 1}
  wire:
    model: {activation: {omega: 2, scale: 1.5}, optimizer: {lr: 1.0e-2}, density_gain: 4, colour_gain: 1}
  default:
    model: {optimizer: {lr: 1.0e-2}, density_gain: 4, colour_gain: 1}
