"""Neural fields as plain ``nn.Module``s."""
