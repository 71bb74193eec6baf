# The two-core stand-in for ../papers/en-de.yaml, on which bench/papers.sh runs Table 5's systems.
# As in the paper, all fine-tune for the same steps, which take the dearest about five minutes.
extends: mmt-en-de.yaml
name: small-en-de
decontaminate: false      # as in the papers, the published training sets stay whole

stages:
  - {name: finetune, steps: 1000}
