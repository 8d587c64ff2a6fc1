"""Small jobs to run with torchrun, and to copy from."""
