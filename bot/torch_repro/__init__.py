"""Runs the code in a PyTorch bug report across torch builds and bisects the failure."""
