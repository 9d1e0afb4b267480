seed_everything: 0
task: image
data:
  dataset:
    class_path: image
  path: input.png
  batch_size: 200
  mask: null
  holdout: 0.1
model:
  activation:
    class_path: hosc
    init_args:
      beta: 1.0
      first_beta: 2.0
      learn_beta: false
      omega: 30.0
      first_omega: 215.0
      learn_omega: false
      first_init: radial
      first_bias: null
      radial_power: 1.25
      max_gain: 2.2
  encoding:
    class_path: identity
  width: 8
  depth: 2
  calibration: 100.0
  normalization: standard
  between: 0.5
  in_holes: 0.5
  loss:
    class_path: mse
  optimizer:
    class_path: layer_soap
    init_args:
      lr: 0.003
      betas:
      - 0.8
      - 0.99
      eps: 1.0e-12
      weight_decay: 0.0
      precondition_frequency: 10
      slow_weight: 1.0
      slow_beta: 0.99
  lr_scheduler:
    class_path: linear
    init_args:
      final_ratio: 0.0
      final_lr: null
      warmup_steps: 10
  first_layer_lr: 0.3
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
