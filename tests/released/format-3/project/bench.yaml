datasets:
  messages: {path: data/messages.jsonl, sha256: c104a7f0dab60f48b75a5e31eaf4061d83d2758b4fb1787920cd0c4593c06c35, source: Made up., licence: Apache-2.0, private: false}
  first: {path: data/first.jsonl, sha256: 4fa0595aba4e39ea00e5cf921690871b0ffa1834c6d7c1ff00a0862950048115, errata: data/errata.csv, source: Made up., licence: Apache-2.0}
  second: {path: data/second.jsonl, sha256: 5ed5864676e6ae9932fa6abd798846d0b6ffbb202d45522f55f7e148365de653, source: Made up., licence: Apache-2.0, private: true}
  many: {path: data/many.jsonl, sha256: 74a581a62e191ad9524306b65b1e2b72a16a82d562a54512e4af9a2d0650c297, source: Made up., licence: Apache-2.0}
  questions:
    path: data/questions.jsonl
    sha256: fe25633fc91e56ec86bbb50e7c9123fc61c5d8255f49a5ac0769c9b11fe0c940
    splits:
      tune: {where: {part: tune}}
      eval: {where: {part: eval}, holdout: true, looks: 2}
    source: Made up.
    licence: Apache-2.0

experiments:
  filter:
    <<: &functions
      dataset: messages
      command: classify.py:classify
      model: none
      state: none
      concurrency: 2
    grade: judge.py:is_right
    arms:
      old: {params: {tenths: 4}}
      third: {params: {tenths: 6}}
      new: {params: {tenths: 9}}
    baseline: old
    metrics:
      correct: {better: higher, range: [0, 1]}
      f1: {formula: "f1(predicted, label)", positive: spam}
      auc: {formula: "auc(score, label)", positive: spam, chance: 0.5}
  grid:
    <<: *functions
    grade: judge.py:is_right
    matrix: {tenths: [3, 8], strict: [false, true]}
    metrics:
      correct: {better: higher, range: [0, 1]}
    publish: true
  duel:
    <<: *functions
    pairwise: judge.py:prefer
    arms:
      old: {params: {tenths: 2}}
      new: {params: {tenths: 9}}
    baseline: old
  graded:
    label: Graded answers
    dataset: first
    <<: &paid
      command: sh reply.sh
      grade: sh mark.sh
      code: [reply.sh]
      instrument: [mark.sh]
      model: small
      judge: large
      state: none
      baseline: old
      metrics:
        correct: {label: right answers, better: higher, range: [0, 1]}
        cost_usd: {better: lower, unit: usd}
    arms:
      old: {params: {tenths: 2}}
      new: {params: {tenths: 9}, was: newer}
    budget: {cost_usd: 5}
  board:
    <<: *paid
    dataset: [first, second]
    average: {over: dataset, weights: {first: 2, second: 1}}
    axis: size
    arms:
      old: {params: {tenths: 2}, ref: HEAD}
      new: {params: {tenths: 9}}
      theirs: {params: {tenths: 5}, role: rival}
  settled:
    <<: *paid
    dataset: many
    stop: early
    arms:
      old: {params: {tenths: 1}}
      new: {params: {tenths: 9}}
    claims:
      gain: {metric: correct, arm: new, expect: improved}
  lookup:
    question: Does the lookup help?
    dataset: questions
    split: tune
    command: sh answer.sh
    code: [system.txt]
    instrument: [answer.sh]
    model: small
    judge: large
    state: {command: cat state.json, zero: [pending], settle: 0, wait: 5}
    arms:
      old: {params: {lookup: false}}
      new: {params: {lookup: true}, version: cat system.txt}
    baseline: old
    order: [old, new, old, new]
    metrics:
      correct: {better: higher, range: [0, 1]}
      ms: {unit: ms}
    cluster: topic
    slices: [kind]
    qualifier: Made-up scores.
    claims:
      gain: {metric: correct, arm: new, expect: improved}
      speed: {metric: ms, arm: new, expect: no-worse, margin: 25%}
    contract:
      - {metric: correct, arm: new, min: 0.6}
    timeout: 120

  # Its plan holds the paths and addresses scrubbed. Nothing opens them.
  cost:
    dataset: questions
    split: tune
    command: STATUS=3 sh answer.sh /srv/example/index https://models.example.org/v1
    code: [system.txt]
    instrument: [answer.sh]
    model: small
    state: none
    arms:
      old: {params: {cache: /srv/example/cache}}
      new: {params: {endpoint: "https://models.example.org/v2"}, setup: "true"}
    baseline: old
    metrics:
      tokens: {better: lower, estimated: true, calibration: factors.yaml}
    timeout: 60
    shards: 2
    ok_exit: [3]

  startup:
    command: sh time.sh
    code: [system.txt]
    instrument: [time.sh]
    model: none
    state: none
    arms: {old: {}, new: {}}
    baseline: old
    order: interleaved
    unit: trial
    metrics:
      ms: {unit: ms}
    claims:
      faster: {metric: ms, arm: new, expect: improved}

  confirm:
    dataset: questions
    split: eval
    command: sh answer.sh
    code: [system.txt]
    instrument: [answer.sh, rubric.txt]
    model: small
    state: none
    arms: {old: {}, new: {params: {lookup: true}}}
    baseline: old
    metrics:
      correct: {better: higher, range: [0, 1]}
    claims:
      gain: {metric: correct, arm: new, expect: improved}
    timeout: 60

  scores:
    model: none
    state: {}
    arms:
      old: {}
      new: {}
    baseline: old
    metrics:
      score:
        better: higher
        range: [0.0, 100.0]

  sorting:
    model: unknown
    arms:
      old: {}
      new: {}
    baseline: old
    metrics:
      time: {better: lower, unit: ns}
    unit: trial

  cases:
    read:
      rows: cases[]
      item: [id]
      pass:
        outcome: [solved]
    model: none
    arms:
      old: {}
      new: {}
    baseline: old
    metrics:
      outcome:
        better: higher
        range: [0.0, 1.0]

gate:
  custom:
    enough-items:
      sql: SELECT round, id FROM results WHERE standing = 'claim' AND n_items < 22
      message: A claim needs 22 items.
      outcome: warn
