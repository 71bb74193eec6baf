# The quick start: the paper's three stages and five losses, on a model that two cores train in
# under a minute.
#
#   mmtctl submit configs/quickstart.yaml --local --workers 2
#
# The data is synthetic: shop chats from a seeded grammar, in which "it" is er, sie or es by a noun
# in an earlier turn. Only a model that reads its context gets those right.
name: quickstart
seed: 1
languages: {source: en, target: de}

data:
  pairs: [{format: synthetic, kind: pairs, dialogues: 8000, seed: 1}]
  extra: [{format: synthetic, dialogues: 1000, seed: 2}]   # stands in for monolingual dialogues
  chat:  [{format: synthetic, dialogues: 3000, seed: 3}]
  valid: [{format: synthetic, dialogues: 40, seed: 4}]
  test:  [{format: synthetic, dialogues: 100, seed: 5}]

vocabulary: {size: 1000}
model: {width: 64, ffn: 128, heads: 4, layers: 2, dropout: 0, norm: pre, tie_output: true}
optimizer: {learning_rate: 0.005, warmup: 100}
checkpoint: {every: 5s}

stages:
  - name: pretrain        # single sentences
    steps: 200
    batch: {tokens: 512, shards: 2}
    losses:
      sent: {task: translate, data: pairs}

  - name: intermediate    # adds the context, and the two tasks that teach the model to read it
    steps: 100
    batch: {tokens: 512, shards: 2}
    context: {encoder: flat, turns: 3}
    losses:
      sent:    {task: translate, data: pairs}
      ud_mono: {task: utterance, data: extra, weight: 0.2}
      sd_mono: {task: speaker,   data: extra, weight: 0.2}

  - name: finetune        # bilingual chats, to which the two tasks move over step by step
    steps: 800
    batch: {tokens: 256, shards: 2}
    context: {encoder: flat, turns: 3}
    losses:
      nct:     {task: translate, data: chat, tokens: 1024}
      ud:      {task: utterance, data: chat,  weight: 0.2, ramp: up}
      sd:      {task: speaker,   data: chat,  weight: 0.2, ramp: up}
      ud_mono: {task: utterance, data: extra, weight: 0.2, ramp: down}
      sd_mono: {task: speaker,   data: extra, weight: 0.2, ramp: down}
    validate: {data: valid, every: 100, metric: bleu}

evaluate: {data: [test], beam: 4}
