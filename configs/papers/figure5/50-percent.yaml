# Half of the monolingual dialogues.
extends: ../en-de.yaml
name: 50% of mono
data:
  taskmaster:
    - format: taskmaster
      path: taskmaster-1/*-dialogs.json
      language: en
      exclude: [valid, test]
      clean: {max_words: 80}
      slice: [0, 0.5]
