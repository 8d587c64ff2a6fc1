# A composite action for a job whose container has primusbuild. It has not run on GitHub.
name: primusbuild
description: Build a recipe and push its image, with no privilege
inputs:
  recipe:
    description: The recipe's file. Its lock file must be committed.
    required: true
  image:
    description: HOST/REPOSITORY:TAG to push to. The repository is put in lower case.
    required: true
  cache:
    description: HOST/REPOSITORY of a shared cache
    default: ""
  write-cache:
    description: Whether this job may write that cache. Let only trusted branches do so.
    default: "false"
  username:
    description: The login for the image's registry
    default: ""
  password:
    description: Its password or token
    default: ""
  signing-key:
    description: The text of a private key of cosign's. The container then needs cosign.
    default: ""
  signing-password:
    description: That key's password
    default: ""
  flags:
    description: More flags, one on each line, such as --attest or --set=NAME=VALUE
    default: ""
outputs:
  digest:
    description: The image's digest. A matrix gives a line DIGEST NAME for each variant.
    value: ${{ steps.build.outputs.digest }}
runs:
  using: composite
  steps:
    - id: build
      shell: bash
      # Inputs come in as variables, so that none is read as shell code.
      env:
        RECIPE: ${{ inputs.recipe }}
        IMAGE: ${{ inputs.image }}
        CACHE: ${{ inputs.cache }}
        WRITE_CACHE: ${{ inputs.write-cache }}
        LOGIN_USER: ${{ inputs.username }}
        LOGIN_PASSWORD: ${{ inputs.password }}
        SIGNING_KEY: ${{ inputs.signing-key }}
        COSIGN_PASSWORD: ${{ inputs.signing-password }}
        MORE_FLAGS: ${{ inputs.flags }}
      run: |
        last=${IMAGE##*/}
        tag=${last#"${last%%:*}"}
        repository=${IMAGE%"$tag"}
        flags=(--recipe "$RECIPE" --locked --isolation auto --output "docker://${repository,,}$tag")
        [[ -z $CACHE ]] || flags+=(--cache-from "docker://${CACHE,,}")
        [[ -z $CACHE || $WRITE_CACHE != true ]] || flags+=(--cache-to "docker://${CACHE,,}")
        [[ -z $SIGNING_KEY ]] || flags+=(--sign env://SIGNING_KEY)
        while read -r flag; do
          [[ -z $flag ]] || flags+=("$flag")
        done <<<"$MORE_FLAGS"
        if [[ -n $LOGIN_USER ]]; then
          REGISTRY_AUTH_FILE=$(mktemp -p "$RUNNER_TEMP")
          export REGISTRY_AUTH_FILE
          trap 'rm -f "$REGISTRY_AUTH_FILE"' EXIT
          auth=$(printf %s "$LOGIN_USER:$LOGIN_PASSWORD" | base64 -w0)
          printf '{"auths":{"%s":{"auth":"%s"}}}' "${IMAGE%%/*}" "$auth" >"$REGISTRY_AUTH_FILE"
        fi
        unset LOGIN_PASSWORD
        digest=$(primusbuild image "${flags[@]}")
        printf 'digest<<END\n%s\nEND\n' "$digest" >>"$GITHUB_OUTPUT"
