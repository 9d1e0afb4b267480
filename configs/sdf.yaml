# A hash grid and a small HOSC network, with fewer parameters than the paper's network.
# docs/shapes.md explains the settings.
task: sdf
data:
  dataset: mesh
  batch_size: 8192
model:
  activation: {class_path: hosc, init_args: {beta: 1, omega: 30}}
  encoding:
    class_path: hashgrid
    init_args: {levels: 6, features: 2, coarsest: 8, finest: 0.5, max_parameters: 190000}
  loss: {class_path: bacon_sdf, init_args: {coarse_weight: 0.05}}
  width: 64
  depth: 1
  fine_noise: 0.002
  reuse: 16
  optimizer:
    class_path: layer_soap
    init_args: {lr: 3.0e-4, betas: [0.8, 0.99], slow_weight: 1, eps: 1.0e-15}
  table_lr: 0.01
  lr_scheduler: {class_path: linear, init_args: {warmup_steps: 30}}
budget: {epochs: 48}
trainer:
  precision: 32-true
cuda:
  data: {batch_size: 32768}
  model: {reuse: 48, optimizer: {precondition_frequency: 20}}
  budget: {epochs: 144}
presets:
  siren: &sine {}
  finer: *sine
  scaled_sine: *sine
  hosc_finer: *sine
  gauss:
    model: {activation: {scale: 2}, optimizer: {lr: 3.0e-3}}
  wire:
    model: {activation: {omega: 2, scale: 1.5}, optimizer: {lr: 3.0e-3}}
  default:
    model: {optimizer: {lr: 3.0e-3}}
