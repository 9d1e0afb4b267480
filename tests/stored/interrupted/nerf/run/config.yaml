seed_everything: 0
task: nerf
data:
  dataset:
    class_path: blender
    init_args:
      name: null
      every: null
      test_every: null
      downscale: null
  path: input
  batch_size: 128
  mask: null
  holdout: 0.0
model:
  activation:
    class_path: hosc
    init_args:
      beta: 1.0
      first_beta: null
      learn_beta: false
      omega: 30.0
      first_omega: null
      learn_omega: false
      first_init: uniform
      first_bias: null
      radial_power: 1.0
      max_gain: null
  encoding:
    class_path: hashgrid
    init_args:
      levels: 2
      features: 2
      coarsest: 16
      finest: 0.6
      max_parameters: 1024
      max_share: 1.0
  width: 8
  depth: 0
  features: 4
  colour_width: 8
  colour_depth: 1
  density_gain: 40.0
  capture_damping: 0.1
  colour_gain: 8.0
  view_gain: 0.3
  bound: null
  calibration: 140.0
  carve: true
  even_share: 0.15
  samples: 8
  step_pixels: 1.2
  first_stride: 3.0
  resolution: 12
  loss:
    class_path: volumetric
    init_args:
      alpha_weight: 0.3
      spread_weight: 0.005
  optimizer:
    class_path: layer_soap
    init_args:
      lr: 0.0015
      betas:
      - 0.8
      - 0.99
      eps: 1.0e-15
      weight_decay: 0.0
      precondition_frequency: 10
      slow_weight: 1.0
      slow_beta: 0.99
  lr_scheduler:
    class_path: cosine
    init_args:
      final_ratio: 0.0
      final_lr: 1.0e-15
      warmup_steps: 0
  first_layer_lr: 1.0
  table_lr: 0.02
  weight_average: 0.5
  step:
    compile: null
    chunk_size: null
    bfloat16: all
    cuda_graphs: false
  table_decay: 0.3
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: 70
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: 10
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
