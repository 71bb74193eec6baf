# Stage 3 by Eq. 13, with no gradual transition.
extends: en-de.yaml
name: Flat-NCT+MMT w/o GT
stages:
  - name: finetune
    losses: {ud: {ramp: null}, sd: {ramp: null}, ud_mono: null, sd_mono: null}
