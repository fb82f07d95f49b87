name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  pack:
    strategy:
      matrix:
        # The oldest images, since a program needs the C library that it was built with, or a later one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask dist
      - run: test "v$(target/release/cairn --version)" = "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz

  publish:
    needs: pack
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum ./*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
