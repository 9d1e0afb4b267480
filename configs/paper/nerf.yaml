# The published NeRF protocol: 37,500 steps of 4,096 rays, in float32. docs/protocols.md lists
# the settings that the paper does not specify.
task: nerf
data:
  dataset: blender
  batch_size: 4096
model:
  activation: {class_path: hosc, init_args: {beta: 1, omega: 30}}
  encoding: identity
  loss: volumetric
  width: 182
  depth: 2
  features: 182
  bound: 1.25
  carve: false
  even_share: 1.0
  samples: 64
  step_pixels: 0.5
  weight_average: 0.95
  optimizer: {class_path: adam, init_args: {lr: 2.0e-4, betas: [0.9, 0.99], eps: 1.0e-15}}
  lr_scheduler: {class_path: cosine, init_args: {final_lr: 1.0e-15}}
trainer:
  max_steps: 37500
  precision: 32-true
presets:
  relu:
    model:
      encoding: {class_path: positional, init_args: {frequencies: 10}}
