"""Cameras, rays, volume rendering, meshing and reference distances, with no trainable state."""
