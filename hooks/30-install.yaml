hook: 1
about: The image's build record, held against this node's GPUs, driver and limits
steps:
  - when: image.name
    note: "Image ${{ image.name }}; components: ${{ image.components ?? 'none' }}; built for: ${{ image.arch ?? 'no GPU' }}"
  - when: gpu.count
    note: "GPUs: ${{ gpu.count }} visible; ${{ gpu.vendor }} ${{ gpu.arch ?? 'of an unknown arch' }}; driver ${{ gpu.driver ?? 'missing' }}"
  - when: not gpu.installed
    note: "GPUs: none"

  - when: image.missing
    fail: |
      the image lacks files of ${{ image.missing }}
      a mount may hide them, or a later layer has removed them; to start all the same, pass --skip install
  - when: image.python_missing
    fail: |
      the job's interpreter, ${{ job.python }}, lacks the image's packages ${{ image.python_missing }}
      start the job with the image's own Python, or give its venv --system-site-packages; to start all the same, pass --skip install
  - when: image.python_changed
    warn: the job's interpreter, ${{ job.python }}, finds ${{ image.python_changed }}

  - when: gpu.count and not gpu.driver
    fail: |
      this node has ${{ gpu.vendor }} GPUs, and their driver is not loaded
      load it on the host; to start without GPUs, pass --skip install
  - when: gpu.installed and not gpu.reachable
    warn: >-
      this node has ${{ gpu.installed }} GPUs, and the job may open none of them; ask the
      scheduler for GPUs, and pass their device files into the container
  - when: gpu.reachable and not gpu.count and not gpu.chosen_by matches '*=@(|-1)'
    warn: ${{ gpu.chosen_by }} names none of this node's ${{ gpu.reachable }} GPUs

  - when: image.pruned_for_others
    fail: |
      this node has ${{ gpu.arch }}, and the image's device code was pruned for ${{ image.pruned_for_others }}
      add the arch to gpu.arch in the recipe and build the image again, or choose other nodes
  - when: image.lacks_code
    fail: |
      this node has ${{ gpu.arch }}, and no code for that is in ${{ image.lacks_code }}
      add the arch to gpu.arch in the recipe and build the image again, or choose other nodes
  - when: image.unserved and (job.is_torchrun or env.USING_UEP == 1)
    fail: |
      this node has ${{ gpu.arch }}, which the image's ${{ image.unserved }} cannot use
      ${{ image.cure }}
      to train on the CPU, hide the GPUs from the job; to start all the same, pass --skip install
  - when: image.unserved
    warn: >-
      this node has ${{ gpu.arch }}, which the image's ${{ image.unserved }} cannot use;
      ${{ image.cure }}
  - when: image.narrowed
    warn: this node has ${{ gpu.arch }}, which the recipe leaves out for ${{ image.narrowed }}
  - when: image.only_ptx
    warn: >-
      this node has ${{ gpu.arch }}, so the driver must first compile the PTX in
      ${{ image.only_ptx }}, which can take minutes

  - when: >-
      gpu.count and gpu.vendor == 'nvidia' and not image.cuda_compat and
      (image.cuda >= 13 and gpu.driver < 580 or image.cuda >= 12 and gpu.driver < 525 or
       image.cuda >= 11 and gpu.driver < 450)
    fail: |
      the driver, ${{ gpu.driver }}, is too old for the image's CUDA ${{ image.cuda }}
      CUDA 13 needs 580, CUDA 12 needs 525 and CUDA 11 needs 450; update the driver, or put NVIDIA's cuda-compat package into the image

  - when: gpu.count > 1 and host.shm_mib < 1024
    warn: >-
      /dev/shm has ${{ host.shm_mib }} MiB free, and ranks and data loaders die of SIGBUS when it
      is full; give the container --shm-size=16g or --ipc=host

  - when: rdma.count and image.no_rdma
    warn: this node has RDMA ports, and ${{ image.no_rdma }}
  - when: rdma.count and host.memlock_mib < 1024 and launch.several_nodes
    fail: |
      the locked-memory limit is ${{ host.memlock_mib }} MiB, too little for RDMA's buffers
      give the container --ulimit memlock=-1, or set LimitMEMLOCK=infinity for slurmd
  - when: rdma.count and host.memlock_mib < 1024
    warn: >-
      the locked-memory limit is ${{ host.memlock_mib }} MiB, too little for RDMA's buffers; give
      the container --ulimit memlock=-1, or set LimitMEMLOCK=infinity for slurmd
