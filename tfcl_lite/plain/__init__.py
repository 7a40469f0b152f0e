"""Whole methods in plain PyTorch, one to a file. The chapters build them."""
