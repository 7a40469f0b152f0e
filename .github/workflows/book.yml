name: Test the book, and publish the students' edition

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Lint, test, run the notebooks, build the book and check its pages
        run: .ci/run
        env:
          CHROMIUM: google-chrome # already on the runner
          FIREFOX: firefox
          PIP_NO_CACHE_DIR: "1" # PyTorch's downloads would fill its disk
      # The tests built the teacher's edition, in _build/html. It must never be uploaded.
      - name: Build the students' edition, which has no lab solutions and no exam
        run: make --assume-old=book classroom
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/student/html

  publish:
    needs: test
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
