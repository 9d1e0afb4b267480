# The published video protocol: 100,000 steps of Adam, in float32. docs/protocols.md lists the
# settings that the paper does not specify.
task: video
data:
  dataset: video
  batch_size: 0.0038
model:
  activation: {class_path: hosc, init_args: {beta: 0.5, omega: 30}}
  encoding: identity
  loss: mse
  width: 1024
  depth: 5
  optimizer: {class_path: adam, init_args: {lr: 1.0e-4}}
  lr_scheduler: constant
trainer:
  max_steps: 100000
  precision: 32-true
presets:
  relu:
    model:
      encoding: {class_path: positional, init_args: {frequencies: 10}}
