# A training job whose pods first check their nodes. This file has not run on a Kubernetes cluster.
# Change the image, the counts of pods and GPUs, and the training command.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  # Pods in their init containers are not ready, and must find each other all the same.
  publishNotReadyAddresses: true
  selector:
    job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      subdomain: train
      initContainers:
        - name: preflight
          image: registry.example/team/uep:1
          # Rank 0's name resolves only once its pod has an address.
          command:
            - sh
            - -c
            - >-
              until getent hosts "$MASTER_ADDR"; do sleep 2; done;
              exec primusbuild hook run -- primusbuild comm check --timeout 300
          env: &launch
            - {name: NNODES, value: "4"}
            - {name: MASTER_ADDR, value: train-0.train}
            - name: NODE_RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            # The report then names nodes, and not pods.
            - name: PRIMUSCOMM_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources: &devices
            limits:
              nvidia.com/gpu: 8
      containers:
        - name: train
          image: registry.example/team/uep:1
          args: [torchrun, --nnodes=4, --node-rank=$(NODE_RANK), --master-addr=$(MASTER_ADDR),
                 --nproc-per-node=8, train.py]
          env: *launch
          resources: *devices
