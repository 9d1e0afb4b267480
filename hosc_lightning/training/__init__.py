"""The training step, its optimizers and schedules, and the callbacks that drive it."""
