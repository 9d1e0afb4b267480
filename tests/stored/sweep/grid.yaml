title: Stored sweep
config: paper/image.yaml
flags:
  data.path: input.png
  model.width: 8
  trainer.max_steps: 40
  trainer.accelerator: cpu
methods:
  model.activation: [hosc, siren]
seeds: [3]
