hook: 1
about: Lost GPUs, ECC errors, and bad PCIe, NVLink, xGMI and RDMA links; what is surely broken stops the job
# nvidia-smi has a shorter limit of its own.
timeout: 5m
steps:
  - do: health
