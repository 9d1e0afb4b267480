"""How networks are evaluated on each device. Private PyTorch APIs are used only here."""
