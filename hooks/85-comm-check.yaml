hook: 1
about: PRIMUSBUILD_COMM_CHECK=1 measures all pairs of tasks first, and stops the job on a bad node
# A batch script runs on one node alone; the check is left to its srun.
when: env.PRIMUSBUILD_COMM_CHECK == 1 and not (env.ENVIRONMENT == 'BATCH' and env.SLURM_STEP_ID == '')
timeout: 1h
steps:
  - do: comm_check
