# One row per trial, from trials.csv. Metrics are also checked against their declared range.
# Add your own columns and checks; a column must be a metric or a tag of the experiment, or
# have `required: false`. For example:
#   latency_ms: {dtype: float, required: false, nullable: false, checks: {lt: 60000}}
columns:
  item: {dtype: str, nullable: false, checks: {matches: '(?s).*\S.*'}}
  repeat: {dtype: int, nullable: false, checks: {ge: 0}}
  status: {dtype: str, nullable: false, checks: {isin: [ok, error, skipped]}}
  reason: {dtype: str}
  cached: {dtype: bool}
  ms: {dtype: float, required: false, checks: {le: 1000}}
