# pin -> run -> validate -> gate -> site. `run` covers every experiment in bench.yaml.
# The ledger, not DVC, knows what is stale, so each stage always starts and asks it.
# The files in build/stages only order the stages. Never make ledger/ an output: DVC deletes those.
stages:
  pin:
    cmd:
      - bench pin --if-needed
      - bench stage pin
    always_changed: true
    outs:
      - build/stages/pin: {cache: false}

  run:
    cmd:
      - bench run --if-stale
      - bench stage run
    always_changed: true
    deps: [build/stages/pin]
    outs:
      - build/stages/runs: {cache: false}

  validate:
    cmd:
      - bench verify
      - bench stage validate
    always_changed: true
    deps: [build/stages/runs]
    outs:
      - build/stages/validate: {cache: false}

  gate:
    cmd:
      - bench publish-gate || echo The site is built all the same.
      - bench stage gate
    always_changed: true
    deps: [build/stages/validate]
    outs:
      - build/stages/gate: {cache: false}

  site:
    cmd: bench site
    always_changed: true
    deps: [build/stages/gate]

metrics:
  - metrics
