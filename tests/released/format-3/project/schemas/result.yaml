# One row per result, from results.json. Fingerprint, model and noise floor are required:
# the floor may be null only when its basis is `unmeasured`, which the gate does not publish.
columns:
  id: {dtype: str, nullable: false}
  kind: {dtype: str, nullable: false, checks: {isin: [difference, level]}}
  metric: {dtype: str, nullable: false}
  arm: {dtype: str, nullable: false}
  n_items: {dtype: int, nullable: false, checks: {ge: 0}}
  delta: {dtype: float}
  low: {dtype: float}
  high: {dtype: float}
  p: {dtype: float, checks: {ge: 0, le: 1}}
  verdict:
    dtype: str
    checks: {isin: [improved, regressed, equivalent, inconclusive, invalid]}
  fingerprint: {dtype: str, nullable: false, checks: {matches: '[0-9a-f]{64}'}}
  model: {dtype: str, nullable: false, checks: {matches: '.*\S.*'}}
  noise_floor: {dtype: float, checks: {ge: 0}}
  noise_floor_basis:
    dtype: str
    nullable: false
    checks: {isin: [runs, repeats, deterministic, unmeasured]}
