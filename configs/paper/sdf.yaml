# The published SDF protocol: 200,000 steps of 10,000 points, in float32. docs/protocols.md lists
# the settings that the paper does not specify.
task: sdf
data:
  dataset: mesh
  batch_size: 10000
model:
  activation: {class_path: hosc, init_args: {beta: 0.8, omega: 30}}
  encoding: identity
  loss: {class_path: bacon_sdf, init_args: {coarse_weight: 0.01}}
  width: 256
  depth: 3
  coarse_noise: 0.1
  fine_noise: 0.001
  resolution: 512
  optimizer: {class_path: adam, init_args: {lr: 1.0e-4, amsgrad: true}}
  lr_scheduler: {class_path: geometric, init_args: {final_ratio: 0.1}}
trainer:
  max_steps: 200000
  precision: 32-true
presets:
  relu:
    model:
      encoding: {class_path: positional, init_args: {frequencies: 10}}
