# Figure 5 of the HOSC paper, which does not identify the image.
title: "Images: β against ω"
config: paper/image.yaml
flags:
  data.dataset: div2k
signals:
  data.dataset.index: [0]
methods:
  model.activation: [hosc, siren]
  model.activation.omega: [1, 15, 30, 50]
