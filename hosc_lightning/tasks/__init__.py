"""The LightningModules, and the ``TaskSpec`` of each."""
