name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --target aarch64-unknown-linux-gnu
          cargo install --locked cargo-deny@0.19.0
          pip install cargo-zigbuild==0.24.1 ziglang==0.17.1
      - run: make licences
      - run: .ci/run
      # In one job, so that the CDK package and the checksums cover both architectures.
      - run: make package ARCH=arm64
      - run: make package ARCH=x86_64
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            target/package/*gz
            target/package/SHA256SUMS
          if-no-files-found: error

  # Apart, so that no dependency's build script runs with the right to write.
  publish:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - name: Draft the release
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
