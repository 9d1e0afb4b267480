# Tables 8 and 11 of the HOSC paper.
title: "NeRF: six methods"
config: paper/nerf.yaml
signals:
  data.dataset.name: [chair, drums, ficus, hotdog, lego, materials, mic, ship]
methods:
  method:
    PEMLP: {model.activation: relu}
    Gauss: {model.activation: gauss}
    WIRE: {model.activation: wire}
    SIREN: {model.activation: siren}
    FINER: {model.activation: finer}
    HOSC: {model.activation: hosc}
