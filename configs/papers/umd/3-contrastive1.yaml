# Two encoders, adapted to Chat-Similar News and then to the chats.
extends: ../umd.yaml
name: CONTRASTIVE1
