# The published audio protocol: 5,000 full-batch steps of Adam, in float32.
task: audio
data:
  dataset: audio
  batch_size: null
model:
  activation: {class_path: hosc, init_args: {beta: 5, omega: 30, first_omega: 3000}}
  encoding: identity
  loss: mse
  width: 256
  depth: 3
  optimizer: {class_path: adam, init_args: {lr: 5.0e-4}}
  lr_scheduler: {class_path: geometric, init_args: {final_ratio: 0.1}}
trainer:
  max_steps: 5000
  precision: 32-true
presets:
  siren: &sine
    model: {activation: {first_omega: 3000}}
  finer: *sine
  scaled_sine: *sine
  hosc_finer: *sine
  gauss:
    model: {activation: {scale: 30}, optimizer: {lr: 5.0e-3}}
  wire:
    model: {activation: {omega: 20, scale: 10}, optimizer: {lr: 5.0e-3}}
  relu:
    model:
      encoding: {class_path: positional, init_args: {frequencies: 10}}
      optimizer: {lr: 1.0e-3}
