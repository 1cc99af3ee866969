# yaml-language-server: $schema=schemas/bench.schema.json
datasets:
  bfcl:
    path: data/bfcl_eval-2026.3.23-py3-none-any.whl
    sha256: 3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a
    fetch: >-
      python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all:
      --dest data bfcl-eval==2026.3.23
    items: python3 benchmarks/tool_retrieval/bfcl.py
    splits:
      tune: {where: {split: tune}}
      eval: {where: {split: eval}, holdout: true, looks: 1}
    source: >-
      The Berkeley Function Calling Leaderboard (Yan, Mao, Ji, Zhang, Patil, Stoica and Gonzalez,
      2024), from its makers' package bfcl-eval 2026.3.23.
    licence: Apache-2.0
  seeds:
    path: benchmarks/calibration/batches.jsonl
    sha256: 9347b32057a0d24ca9fffa73932dc461f4eeb3873ea6d7fee7c0abd41342aa62
    source: Our own. Each item seeds one batch of simulated datasets.

experiments:
  descriptions: &descriptions
    label: Descriptions, on the tuning split
    question: Does indexing a tool's description, as well as its name, find the right tool more often?
    <<: &retrieval
      dataset: bfcl
      split: tune
      command: benchmarks/tool_retrieval/answer.py:search
      grade: benchmarks/tool_retrieval/grade.py:hit
      model: none
      state: none   # every run builds its own index, in memory
      metrics:
        success_at_5: &success {label: right tool in the top five, better: higher, range: [0, 1]}
        no_hits: &no_hits {label: no tool found, better: lower, range: [0, 1], guard: {max: 0.1}}
      cluster: tool
      qualifier: Keyword retrieval of tools for BFCL requests; not a leaderboard score.
    arms:
      names: {label: names only, params: {preset: names}}
      descriptions: {label: with descriptions, params: {preset: descriptions}}
    baseline: names
    order: [names, descriptions, descriptions, names]
    slices: [category]
    claims:
      gain: {metric: success_at_5, arm: descriptions, expect: improved}
    contract:
      - {metric: success_at_5, arm: descriptions, min: 0.5}

  descriptions-holdout:
    label: Descriptions, on the holdout
    <<: *descriptions
    question: Does the gain from descriptions hold on tools that played no part in tuning?
    split: eval
    # Its one look is spent, on a program that both answers and scores.
    command: python3 benchmarks/tool_retrieval/measure.py
    code: [benchmarks/tool_retrieval/search.py]
    grade: null
    instrument: &in-one-step [benchmarks/tool_retrieval/measure.py, benchmarks/tool_retrieval/bfcl.py]

  stemming:
    label: Stemming
    <<: *retrieval
    question: Once parameters are indexed too, does Porter stemming find the right tool more often?
    arms: &stemming
      plain: {label: without stemming, params: {preset: parameters}}
      stemmed: {label: with stemming, params: {preset: parameters-stemmed}}
    baseline: plain
    slices: [category]
    claims:
      gain: {metric: success_at_5, arm: stemmed, expect: inconclusive}

  filling-index:
    label: Stemming, in an index that is still filling
    <<: *retrieval
    question: What does stemming seem to gain while the index is still being filled?
    manual: true
    command: python3 benchmarks/tool_retrieval/filling.py run
    code: [benchmarks/tool_retrieval/search.py, benchmarks/tool_retrieval/filling.py]
    grade: null
    instrument: *in-one-step
    state: {command: python3 benchmarks/tool_retrieval/filling.py state, settle: 1}
    arms: *stemming
    baseline: plain
    order: [plain, stemmed, plain, stemmed]
    qualifier: A deliberately broken demonstration on BFCL requests; not a leaderboard score.
    claims:
      gain: {metric: success_at_5, arm: stemmed, expect: improved}

  presets:
    label: Five presets
    <<: *retrieval
    question: Which preset should be the default, given its accuracy and its latency?
    arms:
      names: {params: {preset: names}}
      descriptions: {params: {preset: descriptions}}
      descriptions-stemmed: {label: stemmed descriptions, params: {preset: descriptions-stemmed}}
      parameters: {params: {preset: parameters}}
      parameters-stemmed: {label: stemmed parameters, params: {preset: parameters-stemmed}}
    baseline: descriptions
    order: interleaved
    metrics:
      success_at_5: *success
      latency_ms: {label: search time, better: lower, summary: p50, unit: ms}
      no_hits: *no_hits
    slices: [category]
    claims:
      accuracy: {metric: success_at_5, arm: parameters, expect: improved}
      stemming: {metric: success_at_5, arm: descriptions-stemmed, expect: improved}

  embeddings:
    label: Embeddings against keywords
    <<: *retrieval
    question: Does a small embedding model find the right tool more often than the best keyword presets?
    manual: true   # it downloads a model, and needs benchmarks/tool_retrieval/requirements.txt
    qualifier: Retrieval of tools for BFCL requests, on the tuning split; not a leaderboard score.
    arms:
      parameters: {label: keywords, params: {preset: parameters}}
      parameters-stemmed: {label: stemmed keywords, params: {preset: parameters-stemmed}}
      minilm: {label: all-MiniLM-L6-v2, command: "benchmarks/tool_retrieval/embed.py:search", model: Xenova/all-MiniLM-L6-v2}
    baseline: parameters
    slices: [category]

  calibration-intervals:
    label: Coverage of intervals
    <<: &calibration
      dataset: seeds
      manual: true
      code: [src/benchledger/stats, src/benchledger/analysis]
      instrument:
        - benchmarks/calibration/measure.py
        - benchmarks/calibration/populations.py
        - benchmarks/calibration/rounds.py
        - benchmarks/calibration/intervals.py
        - benchmarks/calibration/verdicts.py
        - benchmarks/calibration/timings.py
        - benchmarks/calibration/safeguards.py
      model: none
      state: none
      order: together
      repeats: 2
      qualifier: Measured on simulated data, which real data may not resemble.
    question: How often does a 95% interval contain the true value, on the hardest simulated data?
    command: python benchmarks/calibration/measure.py intervals 100
    arms:
      t: {label: paired t, role: rival}
      bootstrap: {label: percentile bootstrap, role: rival}
      ours: {label: benchledger}
    baseline: t
    metrics:
      items_19: &wanted {label: coverage on 19 items, better: higher, unit: "%"}
      items_5: {<<: *wanted, label: coverage on 5 items}
      items_50: {<<: *wanted, label: coverage on 50 items}
      items_235: {<<: *wanted, label: coverage on 235 items}
      level_19: {<<: *wanted, label: coverage of a level on 19 items}
      power: {<<: *wanted, label: power}
    contract:
      - {metric: items_19, arm: ours, min: 92}
      - {metric: items_235, arm: ours, min: 92}

  calibration-verdicts:
    label: False wins
    <<: *calibration
    question: How often is an arm that is no better called improved, when whole runs move?
    command: python benchmarks/calibration/measure.py verdicts 25
    arms:
      interval-alone: {label: the paired interval alone, role: rival}
      beats-gap: {label: beating the gap between two runs, role: rival}
      runs-2-1: {label: "benchledger, 2 + 1 runs"}
      runs-2-2: {label: "benchledger, 2 + 2 runs"}
      runs-3-3: {label: "benchledger, 3 + 3 runs"}
    baseline: interval-alone
    metrics:
      shock_0: &unwanted {label: false wins with no shock, better: lower, unit: "%"}
      shock_1: {<<: *unwanted, label: false wins under small shocks}
      shock_2: {<<: *unwanted, label: false wins under medium shocks}
      shock_5: {<<: *unwanted, label: false wins under large shocks}
      power: {<<: *wanted, label: power}
    contract:
      - {metric: shock_0, arm: runs-2-1, max: 5}

  calibration-confirming:
    label: False wins after confirming
    <<: *calibration
    question: How often does the default order call an arm that is no better improved, when whole runs move?
    command: python benchmarks/calibration/measure.py confirming 20
    code: [src/benchledger/stats, src/benchledger/analysis, src/benchledger/runner/course.py]
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/populations.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/verdicts.py
      - benchmarks/calibration/confirming.py
    arms:
      three-runs: {label: the first three runs, role: rival}
      confirmed: {label: the default order}
    baseline: three-runs
    metrics:
      shock_0: *unwanted
      shock_1: {<<: *unwanted, label: false wins under small shocks}
      shock_2: {<<: *unwanted, label: false wins under medium shocks}
      shock_5: {<<: *unwanted, label: false wins under large shocks}
      power: {<<: *wanted, label: power}
      more_runs: {<<: *unwanted, label: rounds with no effect that take more than three runs}
    contract:
      - {metric: shock_0, arm: confirmed, max: 5}
      - {metric: shock_1, arm: confirmed, max: 5}
      - {metric: shock_2, arm: confirmed, max: 5}
      - {metric: shock_5, arm: confirmed, max: 5}
      - {metric: more_runs, arm: confirmed, max: 5}

  calibration-batches:
    label: False wins in batches
    <<: *calibration
    question: How often is an arm that is no better called improved when the arms take turns over ten batches?
    command: python benchmarks/calibration/measure.py batches 30
    code: [src/benchledger/stats, src/benchledger/analysis, src/benchledger/runner/executions.py]
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/populations.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/batches.py
    arms:
      whole-runs: {label: three whole runs, role: rival}
      batches: {label: ten batches}
    baseline: whole-runs
    metrics:
      no_shock: *unwanted
      time_2: {<<: *unwanted, label: false wins under medium shocks that come with time}
      time_5: {<<: *unwanted, label: false wins under large shocks that come with time}
      often_5: {<<: *unwanted, label: false wins under large and frequent shocks}
      execution_5: {<<: *unwanted, label: false wins under large shocks to each execution}
      power: {<<: *wanted, label: power}
      power_time_2: {<<: *wanted, label: power under medium shocks that come with time}
    contract:
      - {metric: time_2, arm: batches, max: 2.5}
      - {metric: time_5, arm: batches, max: 2.5}
      - {metric: often_5, arm: batches, max: 2.5}

  calibration-top-ups:
    label: False wins from top-ups
    <<: *calibration
    question: How often does a top-up publish a false win, when the baseline drifts or a team shops for one?
    command: python benchmarks/calibration/measure.py top_ups 25
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/populations.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/top_ups.py
    arms:
      unguarded: {label: stored answers with no guard, role: rival}
      ours: {label: benchledger}
    baseline: unguarded
    metrics:
      drift_baseline: {<<: *unwanted, label: false wins over a baseline that drifted}
      drift_arm: {<<: *unwanted, label: false wins over an arm of an earlier sitting}
      bought_again_10: {<<: *unwanted, label: false wins after buying 10 lost items again}
      bought_again_20: {<<: *unwanted, label: false wins after buying 20 lost items again}
      added_items: {<<: *unwanted, label: false wins from adding items up to ten times}
      power: {<<: *wanted, label: power}
    contract:
      - {metric: drift_baseline, arm: ours, max: 5}
      - {metric: drift_arm, arm: ours, max: 5}
      - {metric: bought_again_10, arm: ours, max: 5}
      - {metric: bought_again_20, arm: ours, max: 5}
      - {metric: added_items, arm: ours, max: 5}

  calibration-timings:
    label: False changes in time
    <<: *calibration
    question: How often is a change in time reported where there is none, when whole runs shift?
    command: python benchmarks/calibration/measure.py timings 25
    arms:
      samples-alone: {label: one run an arm, role: rival}
      normal-2-1: {label: 2 + 1 runs with z in place of t, role: rival}
      runs-2-1: {label: "benchledger, 2 + 1 runs"}
      runs-3-3: {label: "benchledger, 3 + 3 runs"}
      items-3-3: {label: "benchledger, 3 + 3 runs of unlike items"}
    baseline: samples-alone
    metrics:
      shift_20: {<<: *unwanted, label: false changes under large shifts}
      shift_2: {<<: *unwanted, label: false changes under small shifts}
      shift_0: {<<: *unwanted, label: false changes with no shift}
      power: {<<: *wanted, label: power}
    contract:
      - {metric: shift_20, arm: runs-3-3, max: 7.5}

  calibration-safeguards:
    label: Safeguards
    <<: *calibration
    question: What do the rules on errors, margins, clusters and confounding prevent?
    command: python benchmarks/calibration/measure.py safeguards 50
    arms:
      simple: {label: the simple rule, role: rival}
      ours: {label: benchledger}
    baseline: simple
    metrics:
      hidden_losses: {<<: *unwanted, label: false wins when errors hide losses}
      passed_regression: {<<: *unwanted, label: regressions let through}
      cluster_coverage: {<<: *wanted, label: coverage with 10 groups}
      spurious_gap: {<<: *unwanted, label: spurious gaps between slices}
      real_gap: {<<: *wanted, label: real gaps between slices kept}

  calibration-false-alarms:
    label: False alarms
    <<: *calibration
    question: How often does an honest round with five metrics draw a warning that it cannot avoid?
    command: python benchmarks/calibration/measure.py false_alarms 10
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/false_alarms.py
    arms:
      any-drift: {label: warning of any drift, role: rival}
      ours: {label: benchledger}
    baseline: any-drift
    metrics:
      three_runs: {<<: *unwanted, label: false alarms with three runs}
      four_runs_busy: {<<: *unwanted, label: false alarms with four runs on a busy machine}
    contract:
      - {metric: three_runs, arm: ours, max: 10, target: true}
      - {metric: four_runs_busy, arm: ours, max: 10, target: true}

  calibration-steps:
    label: Steps in a history
    <<: *calibration
    question: How often does noise alone give a history a step, and how often is a real one found?
    command: python benchmarks/calibration/measure.py steps 15
    code: [src/benchledger/stats/steps.py]
    instrument: [benchmarks/calibration/measure.py, benchmarks/calibration/steps.py]
    arms:
      asv: {label: asv, role: rival}
      ours: {label: benchledger}
    baseline: asv
    metrics:
      false_normal: {<<: *unwanted, label: false steps in normal noise}
      false_spiky: {<<: *unwanted, label: false steps among spikes}
      false_correlated: {<<: *unwanted, label: false steps in correlated noise}
      found_normal: {<<: *wanted, label: steps found in normal noise}
      found_spiky: {<<: *wanted, label: steps found among spikes}
      found_correlated: {<<: *wanted, label: steps found in correlated noise}
    contract:
      - {metric: false_normal, arm: ours, max: 2}
      - {metric: false_spiky, arm: ours, max: 2}
      - {metric: false_correlated, arm: ours, max: 2}

  calibration-audits:
    label: Coverage after an audit
    <<: *calibration
    question: How often does a difference that trusted labels corrected contain the true value?
    command: python benchmarks/calibration/measure.py audits 100
    code:
      - src/benchledger/stats/audit.py
      - src/benchledger/stats/estimate.py
      - src/benchledger/stats/paired.py
      - src/benchledger/stats/sample.py
      - src/benchledger/stats/weighted.py
    instrument: [benchmarks/calibration/measure.py, benchmarks/calibration/audits.py]
    arms:
      judge-alone: {label: the judge alone, role: rival}
      ours: {label: benchledger}
    baseline: judge-alone
    metrics:
      labels_30: {<<: *wanted, label: coverage with 30 labels}
      labels_60: {<<: *wanted, label: coverage with 60 labels}
      labels_200: {<<: *wanted, label: coverage with 200 labels}
      average_100: {<<: *wanted, label: coverage of an average with 100 labels}
    contract:
      - {metric: labels_30, arm: ours, min: 94}
      - {metric: labels_60, arm: ours, min: 94}
      - {metric: labels_200, arm: ours, min: 94}
      - {metric: average_100, arm: ours, min: 94}

  calibration-ranks:
    label: Coverage of ranks
    <<: *calibration
    question: How often do the ranges of ranks hold every arm's true rank at once?
    command: python benchmarks/calibration/measure.py ranks 30
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/ranks.py
    arms:
      uncorrected: {label: uncorrected tests, role: rival}
      ours: {label: benchledger}
    baseline: uncorrected
    metrics:
      tied_30: {<<: *wanted, label: coverage of 30 tied arms}
      tied_10: {<<: *wanted, label: coverage of 10 tied arms}
      tied_3: {<<: *wanted, label: coverage of 3 tied arms}
      tiers_30: {<<: *wanted, label: coverage of 30 arms in tiers}
      spread_30: {<<: *wanted, label: coverage of 30 spread arms}
    contract:
      - {metric: tied_30, arm: ours, min: 94}
      - {metric: tied_10, arm: ours, min: 94}
      - {metric: tied_3, arm: ours, min: 94}
      - {metric: tiers_30, arm: ours, min: 94}
      - {metric: spread_30, arm: ours, min: 94}

  calibration-formulas:
    label: Coverage of formulas
    <<: *calibration
    question: How often does the interval of F1, AUC, a ratio or pass@k contain the true value?
    command: python benchmarks/calibration/measure.py formulas 25
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/formulas.py
    arms:
      f1: {label: "F1, a difference"}
      f1-level: {label: "F1, a level"}
      precision: {label: "precision, a difference"}
      precision-level: {label: "precision, a level"}
      recall: {label: "recall, a difference"}
      recall-level: {label: "recall, a level"}
      macro-f1: {label: "macro-F1, a difference"}
      macro-f1-level: {label: "macro-F1, a level"}
      auc: {label: "AUC, a difference"}
      auc-level: {label: "AUC, a level"}
      wer: {label: "word error rate, a difference"}
      wer-level: {label: "word error rate, a level"}
      count-f1: {label: "F1 from counts, a difference"}
      count-f1-level: {label: "F1 from counts, a level"}
      cost: {label: "cost per solved task, a difference"}
      cost-level: {label: "cost per solved task, a level"}
      pass-at: {label: "pass@3, a difference"}
      pass-at-level: {label: "pass@3, a level"}
      pass-all: {label: "pass^3, a difference"}
      pass-all-level: {label: "pass^3, a level"}
      speed: {label: "tokens per second, a difference"}
      speed-level: {label: "tokens per second, a level"}
    baseline: f1
    metrics:
      items_50: {<<: *wanted, label: coverage on 50 items}
      items_235: {<<: *wanted, label: coverage on 235 items}
      reruns: {<<: *wanted, label: coverage on 50 items with two runs an arm}
      clusters: {<<: *wanted, label: coverage on 200 items in 10 clusters}
      slices: {<<: *wanted, label: coverage of the gap between two slices of 50 items}
    contract:   # a line without an arm leaves out the baseline
      - {metric: items_50, min: 93, target: true}
      - {metric: items_50, arm: f1, min: 93, target: true}
      - {metric: items_235, min: 93, target: true}
      - {metric: items_235, arm: f1, min: 93, target: true}
      - {metric: reruns, min: 93, target: true}
      - {metric: reruns, arm: f1, min: 93, target: true}
      - {metric: clusters, min: 93, target: true}
      - {metric: clusters, arm: f1, min: 93, target: true}
      - {metric: slices, min: 93, target: true}
      - {metric: slices, arm: f1, min: 93, target: true}

  calibration-suites:
    label: Coverage of suites
    <<: *calibration
    question: How often does the interval of a suite contain the true value?
    command: python benchmarks/calibration/measure.py suites 300
    code: [src/benchledger/stats]
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/populations.py
      - benchmarks/calibration/suites.py
    arms:
      normal: {label: the normal interval, role: rival}
      ours: {label: benchledger}
    baseline: normal
    metrics:
      unlike_4: {<<: *wanted, label: coverage on 4 unlike datasets}
      small_2: {<<: *wanted, label: coverage on 2 small datasets}
      uneven_2: {<<: *wanted, label: coverage on 2 uneven datasets}
      many_20: {<<: *wanted, label: coverage on 20 datasets}
      level_4: {<<: *wanted, label: coverage of a level on 4 datasets}
      rare_gains_5: {<<: *wanted, label: coverage on 5 datasets with rare gains}
    contract:
      - {metric: unlike_4, arm: ours, min: 94}
      - {metric: small_2, arm: ours, min: 94}
      - {metric: uneven_2, arm: ours, min: 94}
      - {metric: many_20, arm: ours, min: 94}
      - {metric: level_4, arm: ours, min: 94}
      # The hardest case known. It lies within the simulation's own error of the line.
      - {metric: rare_gains_5, arm: ours, min: 94, target: true}

  calibration-stopping:
    label: Stopping early
    <<: *calibration
    question: On 500 items, how many false wins does stopping early allow, and how many items does it save?
    command: python benchmarks/calibration/stopping.py
    instrument: [benchmarks/calibration/rounds.py, benchmarks/calibration/stopping.py]
    arms:
      fixed: {label: running every item, role: rival}
      early: {label: stopping early}
    baseline: fixed
    metrics:
      shock_0: {<<: *unwanted, label: false wins with no shock}
      shock_2: {<<: *unwanted, label: false wins under medium shocks}
      shock_5: {<<: *unwanted, label: false wins under large shocks}
      power: {<<: *wanted, label: power}
      saved: {<<: *wanted, label: items saved on a 10-point gain}
    contract:
      - {metric: shock_0, arm: early, max: 3.5}   # 2.5, and two standard errors of the simulation
      - {metric: saved, arm: early, min: 40}

  calibration-pooling:
    label: False wins after pooling
    <<: *calibration
    question: How often is an arm that is no better called improved, once its rounds are pooled?
    command: python benchmarks/calibration/measure.py pooling 20
    instrument:
      - benchmarks/calibration/measure.py
      - benchmarks/calibration/populations.py
      - benchmarks/calibration/rounds.py
      - benchmarks/calibration/pooling.py
    arms:
      best-round: {label: the best of the rounds, role: rival}
      ours: {label: benchledger}
    baseline: best-round
    metrics:
      rounds_2: {<<: *unwanted, label: false wins from 2 rounds}
      unlike_3: {<<: *unwanted, label: false wins from 3 unlike rounds}
      until_a_win_5: {<<: *unwanted, label: false wins from running until one round wins}
      power: {<<: *wanted, label: power}
    contract:
      - {metric: rounds_2, arm: ours, max: 5}
      - {metric: unlike_3, arm: ours, max: 5}
      - {metric: until_a_win_5, arm: ours, max: 5, target: true}

  calibration-pull-requests:
    label: Checks of pull requests
    <<: *calibration
    question: How often does a check call unchanged code worse, and how often a 20% slowdown?
    command: python benchmarks/calibration/measure.py pull_requests 2
    code:
      - src/benchledger/stats
      - src/benchledger/analysis
      - src/benchledger/api/check.py
    instrument: [benchmarks/calibration/measure.py, benchmarks/calibration/pull_requests.py]
    qualifier: Two small loops on one machine, beside a half-busy neighbour and, mostly, another check with its own.
    arms:
      stored-baseline: {label: a stored baseline, role: rival}
      ours: {label: bench check}
      ours-or-unclear: {label: "bench check, unclear included"}
    baseline: stored-baseline
    metrics:
      unchanged: {<<: *unwanted, label: unchanged code called worse}
      slower_20: {<<: *wanted, label: slowdowns caught}
      unchanged_long: {<<: *unwanted, label: "unchanged code called worse, long loop"}
      slower_20_long: {<<: *wanted, label: "slowdowns caught, long loop"}
    contract:
      - {metric: unchanged, arm: ours, max: 5}
      - {metric: unchanged_long, arm: ours, max: 5}

  # Speed. A claim of `no-worse` with a margin of 100% means "at most twice as long".
  speed-slow-calls:
    label: Speed of a function's slow calls
    <<: &speed
      manual: true
      command: python3 benchmarks/speed/measure.py
      code: [src/benchledger]
      instrument:
        - benchmarks/speed/calls.py
        - benchmarks/speed/fixtures.py
        - benchmarks/speed/ledgers.py
        - benchmarks/speed/measure.py
        - benchmarks/speed/read_validate_join.py
        - benchmarks/speed/score_files.py
        - benchmarks/speed/workloads.py
      model: none
      state: none   # every trial is a new process, on files that stay as they are
      unit: trial
      order: interleaved
      repeats: 6
      metrics:
        seconds: &seconds {label: time, unit: s}
        memory: {label: peak memory, better: lower, unit: MB}
      qualifier: Whole processes on one machine, on made-up data, with six runs of each arm.
    question: Do 1,080 calls of half a second, 16 at a time, take at most 1.15 times as long as the waiting?
    repeats: 3
    qualifier: &three-runs Whole processes on one machine, on made-up data, with three runs of each arm.
    arms:
      ideal: {label: the waiting alone, role: rival, params: {workload: waiting-alone 1080 500}}
      pydantic-evals: {role: rival, params: {workload: pydantic-evals 1080 500}}
      inspect: {label: Inspect, role: rival, params: {workload: inspect 1080 500}}
      bench: {label: bench run, params: {workload: functions 1080 500}}
    baseline: ideal
    # Three runs are too few for a median's interval. Memory is left out, since the functions have their own processes.
    metrics: &few-runs {seconds: {<<: *seconds, summary: mean}}
    claims:
      time: {metric: seconds, arm: bench, expect: no-worse, margin: 15%}

  speed-instant-calls:
    label: Speed of a function's instant calls
    <<: *speed
    question: Do 6,000 instant calls take at most twice as long as in pydantic-evals, which stores nothing?
    arms:
      pydantic-evals: {role: rival, params: {workload: pydantic-evals 6000 0}}
      bench: {label: bench run, params: {workload: functions 6000 0}}
    baseline: pydantic-evals
    metrics: {seconds: *seconds}
    claims:
      time: &twice {metric: seconds, arm: bench, expect: no-worse, margin: 100%}

  speed-compare-small:
    label: Speed of compare, on small files
    <<: *speed
    question: On 235 items, how long does bench compare take beside evalci and errorbars?
    arms:
      evalci: {label: evalci, role: rival, params: {workload: evalci 235}}
      errorbars: {label: errorbars, role: rival, params: {workload: errorbars 235}}
      bench: {label: bench compare, params: {workload: compare 235}}
    baseline: evalci
    claims:
      time: &faster {metric: seconds, arm: bench, expect: improved}
      errorbars: {metric: seconds, arm: bench, against: errorbars, expect: regressed}

  speed-compare-medium:
    label: Speed of compare, on a hundred thousand items
    <<: *speed
    question: On 100,000 items, is bench compare faster than errorbars?
    arms:
      errorbars: {label: errorbars, role: rival, params: {workload: errorbars 100000}}
      bench: {label: bench compare, params: {workload: compare 100000}}
    baseline: errorbars
    claims: {time: *faster}

  speed-compare-large:
    label: Speed of compare, on a million items
    <<: *speed
    question: On 1,000,000 items, does bench compare take at most 1.5 times as long as reading, validating and joining?
    arms:
      floor: {label: "reading, validating and joining", role: rival, params: {workload: read-validate-join 1000000}}
      bench: {label: bench compare, params: {workload: compare 1000000}}
    baseline: floor
    claims:
      time: &half-again {<<: *twice, margin: 50%}
    contract:
      - {metric: memory, arm: bench, max: 1000, target: true}

  speed-growth:
    label: Speed on ten times the data
    <<: *speed
    question: Do ten times the items, arms or rounds take at most twelve times as long?
    repeats: 3
    metrics: *few-runs
    qualifier: *three-runs
    arms:
      compare-small: {label: "compare, 100,000 items", role: rival, params: {workload: compare 100000}}
      compare-large: {label: "compare, 1,000,000 items", role: rival, params: {workload: compare 1000000}}
      f1-small: {label: "compare with F1, 100,000 items", role: rival, params: {workload: f1 100000}}
      f1-large: {label: "compare with F1, 1,000,000 items", role: rival, params: {workload: f1 1000000}}
      run-small: {label: "run, 1,200 calls", role: rival, params: {workload: functions 1200 0}}
      run-large: {label: "run, 12,000 calls", role: rival, params: {workload: functions 12000 0}}
      try-small: {label: "try, 400 items", role: rival, params: {workload: try 1200}}
      try-large: {label: "try, 4,000 items", role: rival, params: {workload: try 12000}}
      top-up-small: {label: "a top-up, 400 items", role: rival, params: {workload: top-up 1200}}
      top-up-large: {label: "a top-up, 4,000 items", role: rival, params: {workload: top-up 12000}}
      ranking-small: {label: "a ranking, 3 arms", role: rival, params: {workload: ranking 3}}
      ranking-large: {label: "a ranking, 30 arms", role: rival, params: {workload: ranking 30}}
      status-small: {label: "status, 100 rounds", role: rival, params: {workload: status 100}}
      status-large: {label: "status, 1,000 rounds", role: rival, params: {workload: status 1000}}
      gate-small: {label: "publish-gate, 100 rounds", role: rival, params: {workload: gate 100}}
      gate-large: {label: "publish-gate, 1,000 rounds", role: rival, params: {workload: gate 1000}}
      verify-small: {label: "verify, 100 rounds", role: rival, params: {workload: verify 100}}
      verify-large: {label: "verify, 1,000 rounds", role: rival, params: {workload: verify 1000}}
      export-small: {label: "export, 100 rounds", role: rival, params: {workload: export 100}}
      export-large: {label: "export, 1,000 rounds", role: rival, params: {workload: export 1000}}
      site-small: {label: "site, 100 rounds", role: rival, params: {workload: site 100}}
      site-large: {label: "site, 1,000 rounds", role: rival, params: {workload: site 1000}}
    baseline: compare-small
    claims:
      compare: &twelve-times {metric: seconds, arm: compare-large, against: compare-small, expect: no-worse, margin: 1100%}
      f1: {<<: *twelve-times, arm: f1-large, against: f1-small}
      run: {<<: *twelve-times, arm: run-large, against: run-small}
      try: {<<: *twelve-times, arm: try-large, against: try-small}
      top-up: {<<: *twelve-times, arm: top-up-large, against: top-up-small}
      ranking: {<<: *twelve-times, arm: ranking-large, against: ranking-small}
      status: {<<: *twelve-times, arm: status-large, against: status-small}
      gate: {<<: *twelve-times, arm: gate-large, against: gate-small}
      verify: {<<: *twelve-times, arm: verify-large, against: verify-small}
      export: {<<: *twelve-times, arm: export-large, against: export-small}
      site: {<<: *twelve-times, arm: site-large, against: site-small}

  speed-repro:
    label: Speed of dvc repro, with nothing to do
    <<: *speed
    question: Does an idle dvc repro take at most 1.5 times as long as verify, publish-gate and site?
    arms:
      stages: {label: "verify, publish-gate and site", role: rival, params: {workload: own-stages}}
      bench: {label: dvc repro, params: {workload: own-repro}}
    baseline: stages
    qualifier: Whole processes on one machine, on this repository's ledger, with six runs of each arm.
    claims:
      time: *half-again

gate:
  files: [README.md, docs/statistics.md, docs/scale.md]
