name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "__version__ = \"$version\"" operator/tocsin/__init__.py
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Push the image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: GIT=yes
          tags: ${{ env.REGISTRY }}/tocsin:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          sbom: true
          push: true
      - name: Push the chart, set to that image
        run: |
          sed -i "s|^  repository: tocsin$|  repository: $REGISTRY/tocsin|" charts/tocsin/values.yaml
          helm package charts/tocsin --destination dist
          helm push "dist/tocsin-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Publish the plain manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sed "s|: tocsin:$VERSION$|: $REGISTRY/tocsin:$VERSION|" deploy/install.yaml >dist/install.yaml
          gh release create "$GITHUB_REF_NAME" dist/* --generate-notes --verify-tag
