# Copy this file to .github/workflows/image.yml, and action.yml to .github/actions/primusbuild/.
# Change the container's image and the recipe. This file has not run on GitHub.
name: image
on: push
permissions:
  contents: read
  packages: write
jobs:
  image:
    runs-on: ubuntu-latest
    container: registry.example/team/primusbuild
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/primusbuild
        with:
          recipe: app.yaml
          image: ghcr.io/${{ github.repository }}:${{ github.sha }}
          cache: ghcr.io/${{ github.repository }}/cache
          write-cache: ${{ github.ref_name == github.event.repository.default_branch }}
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
          signing-key: ${{ secrets.COSIGN_KEY }}
          signing-password: ${{ secrets.COSIGN_PASSWORD }}
          flags: --attest
