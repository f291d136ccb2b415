apiVersion: v2
name: tocsin
description: Turns events into actions on Kubernetes, and takes Argo Events manifests
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [events, webhooks, nats, operator]
