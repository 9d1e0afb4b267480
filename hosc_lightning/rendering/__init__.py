"""Rendering fields as images, audio, video, views and meshes."""
