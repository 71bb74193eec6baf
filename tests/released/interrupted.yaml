# The job whose daemons were killed after its checkpoint at step 100.
extends: finished.yaml
name: interrupted
model: {width: 16, ffn: 16}
stages:
  - {name: finetune, skip: true}
  - name: interrupted
    steps: 200
    batch: {tokens: 256, shards: 2}
    context: {encoder: flat, turns: 2}
    losses:
      nct: {task: translate, data: chat}
    validate: {data: test, every: 50}
