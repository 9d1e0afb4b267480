# Table 12 of the HOSC paper.
title: "Shapes: the effect of β"
config: paper/sdf.yaml
flags:
  data.dataset: stanford
signals:
  data.dataset.name: [armadillo]
methods:
  model.activation.beta: [0.1, 0.3, 0.5, 0.8, 0.9, 1, 3, 5, 8, 12, 16]
