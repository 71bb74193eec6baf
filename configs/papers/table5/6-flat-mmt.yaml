# All three stages.
extends: ../en-de.yaml
name: Flat-NCT+MMT
