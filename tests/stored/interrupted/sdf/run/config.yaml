seed_everything: 0
task: sdf
data:
  dataset:
    class_path: mesh
  path: input.xyz
  batch_size: 200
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
      coarsest: 8
      finest: 0.5
      max_parameters: 1024
      max_share: 1.0
  width: 8
  depth: 1
  coarse_noise: 0.1
  fine_noise: 0.002
  reuse: 16
  resolution: 16
  loss:
    class_path: bacon_sdf
    init_args:
      coarse_weight: 0.05
      eikonal_weight: 0.0
  optimizer:
    class_path: adam
    init_args:
      lr: 0.0003
      betas:
      - 0.9
      - 0.999
      eps: 1.0e-08
      weight_decay: 0.0
      amsgrad: true
      foreach: null
      maximize: false
      capturable: false
      differentiable: false
      fused: null
      decoupled_weight_decay: false
  lr_scheduler:
    class_path: linear
    init_args:
      final_ratio: 0.0
      final_lr: null
      warmup_steps: 30
  first_layer_lr: 1.0
  table_lr: 0.01
  weight_average: null
  step:
    compile: null
    chunk_size: null
    bfloat16: all
    cuda_graphs: false
  table_decay: 0.0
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
  max_steps: 60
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
