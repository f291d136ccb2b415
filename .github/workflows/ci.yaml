name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make lint
      - run: make test

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The chart's own NATS, and the oldest that Tocsin supports.
        bus-image: ["", "nats:2.9.10"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: helm/kind-action@v1
        with:
          cluster_name: tocsin
      - run: docker build --build-arg GIT=yes --tag tocsin:dev .
      - run: kind load docker-image tocsin:dev --name tocsin
      - run: KUBECONFIG="$HOME/.kube/config" make e2e
        env:
          TOCSIN_E2E_BUS_IMAGE: ${{ matrix.bus-image }}
