# A job for .gitlab-ci.yml that needs no privileged runner. It has not run on GitLab.
# Change the image and the recipe. To sign, set COSIGN_KEY (of the type File) and COSIGN_PASSWORD.
primusbuild:
  stage: build
  image: registry.example/team/primusbuild
  variables:
    RECIPE: app.yaml
  script:
    - export REGISTRY_AUTH_FILE="$(mktemp)"
    - auth=$(printf %s "$CI_REGISTRY_USER:$CI_REGISTRY_PASSWORD" | base64 -w0)
    - printf '{"auths":{"%s":{"auth":"%s"}}}' "$CI_REGISTRY" "$auth" >"$REGISTRY_AUTH_FILE"
    - set -- --cache-from "docker://$CI_REGISTRY_IMAGE/cache"
    # Whoever writes the cache decides what later images hold.
    - if [ "$CI_COMMIT_REF_PROTECTED" = true ]; then set -- "$@" --cache-to "docker://$CI_REGISTRY_IMAGE/cache"; fi
    - if [ -n "${COSIGN_KEY-}" ]; then set -- "$@" --sign "$COSIGN_KEY"; fi
    - primusbuild image --recipe "$RECIPE" --locked --isolation auto --attest --report report.html
      --output "docker://$CI_REGISTRY_IMAGE:$CI_COMMIT_SHA" "$@"
  artifacts:
    when: always
    paths: [report.html]
