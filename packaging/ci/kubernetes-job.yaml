# A build in a pod with no privilege. This file has not run on a Kubernetes cluster.
# It meets the "baseline" Pod Security Standard. "restricted" forbids the root user that steps need.
# Change the images, the repository and the recipe, and make the login:
#   kubectl create secret docker-registry registry-login --docker-server=... --docker-username=... --docker-password=...
apiVersion: batch/v1
kind: Job
metadata:
  name: primusbuild
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # Steps are not isolated from this container, so it holds nothing that they do not need.
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: checkout
          image: registry.example/team/primusbuild
          command: [git, clone, --depth=1, "https://git.example/team/app.git", /source]
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: source, mountPath: /source}
      containers:
        - name: build
          image: registry.example/team/primusbuild
          workingDir: /source
          command:
            - primusbuild
            - image
            - --recipe=app.yaml
            - --locked
            - --isolation=auto
            - --attest
            - --cache-from=docker://registry.example/team/cache
            - --cache-to=docker://registry.example/team/cache
            - --output=docker://registry.example/team/app:1
          env:
            - {name: REGISTRY_AUTH_FILE, value: /login/.dockerconfigjson}
            - {name: PRIMUSBUILD_CACHE_DIR, value: /cache}
          securityContext: {allowPrivilegeEscalation: false}
          resources:
            requests: {cpu: "8", memory: 16Gi, ephemeral-storage: 100Gi}
          volumeMounts:
            - {name: source, mountPath: /source}
            - {name: cache, mountPath: /cache}
            - {name: login, mountPath: /login, readOnly: true}
      volumes:
        - {name: source, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        - {name: login, secret: {secretName: registry-login}}
