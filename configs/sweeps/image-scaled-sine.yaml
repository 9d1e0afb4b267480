# Figure 4 of the HOSC paper, which does not identify the image.
title: "Images: HOSC against a scaled sine"
config: paper/image.yaml
flags:
  data.dataset: div2k
signals:
  data.dataset.index: [0]
methods:
  model.activation: [hosc, scaled_sine]
  model.activation.beta: [0.1, 1, 7, 14]
