# The published gigapixel protocol: 1,000 epochs of Adam in batches of two million, in float32.
task: image
data:
  dataset: image
  batch_size: 2000000
model:
  activation: {class_path: hosc, init_args: {beta: 5, omega: 30}}
  encoding: identity
  loss: mse
  width: 256
  depth: 3
  optimizer: {class_path: adam, init_args: {lr: 1.0e-4}}
  lr_scheduler: constant
trainer:
  max_epochs: 1000
  precision: 32-true
presets:
  relu:
    model:
      encoding: {class_path: positional, init_args: {frequencies: 10}}
