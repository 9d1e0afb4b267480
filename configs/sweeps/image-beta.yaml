# Table 1 of the HOSC paper.
title: "Images: the effect of β"
config: paper/image.yaml
flags:
  data.dataset: div2k
signals:
  data.dataset.index: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
methods:
  model.activation.beta: [0.1, 0.2, 0.5, 0.8, 1, 2, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20]
