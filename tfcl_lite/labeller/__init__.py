"""A model in a file, which labels images: `tfcl learn`, `predict` and the commands beside them."""
