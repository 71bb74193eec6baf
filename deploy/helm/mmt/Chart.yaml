apiVersion: v2
name: mmt
description: A distributed trainer for neural chat translation
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
