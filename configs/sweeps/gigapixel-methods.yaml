# Table 15 of the HOSC paper, which uses the hash grid of tiny-cuda-nn.
title: "Gigapixel: activations and a hash grid"
config: paper/gigapixel.yaml
flags:
  # "Girl with a Pearl Earring" as Koorosh Orooj restored it, 8000 x 9302.
  data.path: ${oc.env:HOSC_DATA_DIR,.}/gigapixel/pearl.jpg
methods:
  method:
    PEMLP: {model.activation: relu}
    SIREN: {model.activation: siren}
    HOSC: {model.activation: hosc}
    Hash grid: {model.activation: relu, model.encoding: hashgrid}
