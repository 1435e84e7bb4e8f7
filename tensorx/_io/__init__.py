"""Files of tensors. A format reads into `Contents`, and writes from them."""
