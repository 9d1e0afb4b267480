seed_everything: 3
task: image
data:
  dataset:
    class_path: image
  path: input.png
  batch_size: null
  mask: null
  holdout: 0.0
model:
  activation:
    class_path: siren
    init_args:
      omega: 30.0
      first_omega: null
      learn_omega: false
      first_init: uniform
      first_bias: null
      radial_power: 1.0
      max_gain: null
  encoding:
    class_path: identity
  width: 8
  depth: 3
  calibration: null
  normalization: signed
  between: 0.0
  in_holes: 0.0
  loss:
    class_path: mse
  optimizer:
    class_path: adam
    init_args:
      lr: 0.0005
      betas:
      - 0.9
      - 0.999
      eps: 1.0e-08
      weight_decay: 0.0
      amsgrad: false
      foreach: null
      maximize: false
      capturable: false
      differentiable: false
      fused: null
      decoupled_weight_decay: false
  lr_scheduler:
    class_path: geometric
    init_args:
      final_ratio: 0.1
      final_lr: null
      warmup_steps: 0
  first_layer_lr: 1.0
  table_lr: 0.01
  weight_average: null
  step:
    compile: false
    chunk_size: null
    bfloat16: all
    cuda_graphs: false
  table_decay: 0.0
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: 40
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
  enable_progress_bar: null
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
  default_root_dir: out/runs/siren_seed3_c70a4a
  enable_autolog_hparams: true
  model_registry: null
