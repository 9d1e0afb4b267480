"""Packaged configs, merging, presets, class paths and the LightningCLI."""
