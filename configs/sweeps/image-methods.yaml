# Table 2 of the HOSC paper.
title: "Images: six methods"
config: paper/image.yaml
flags:
  data.dataset: div2k
signals:
  data.dataset.index: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
methods:
  method:
    PEMLP: {model.activation: relu}
    Gauss: {model.activation: gauss}
    WIRE: {model.activation: wire}
    SIREN: {model.activation: siren}
    FINER: {model.activation: finer}
    HOSC: {model.activation: hosc}
