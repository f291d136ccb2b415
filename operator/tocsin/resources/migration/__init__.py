"""From Argo Events manifests to Tocsin's."""
