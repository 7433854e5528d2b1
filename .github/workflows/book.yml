name: Book

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 1 * *" # monthly, to notice when a system changes under the book
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v4
        with:
          node-version-file: package.json
      - run: python -m pip install uv
      # The Arm tests skip here: `make arm` needs micromamba.
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y fonts-noto-cjk qemu-user
          make lint models
          echo "ACCAUDIT_MODELS=$PWD/_build/models" >> "$GITHUB_ENV"
      - run: uv run --frozen pytest

  deploy:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v4
        with:
          node-version-file: package.json
      - id: pages
        uses: actions/configure-pages@v5
      - run: sudo apt-get update && sudo apt-get install -y fonts-noto-cjk fonts-sil-charis
      - run: make publish
        env:
          SITE_URL: ${{ steps.pages.outputs.base_url }}
          CHROMIUM: google-chrome
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/site
      - id: deploy
        uses: actions/deploy-pages@v4
