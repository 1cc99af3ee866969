# One row per run, from run.json. benchledger always enforces its built-in copy of this file,
# so you can add columns and checks here, but not loosen any. Each plan freezes what it finds.
# Keys: dtype, nullable, required, checks (ge, gt, le, lt, isin, notin, matches).
# Nested fields are written with dots, such as environment.system or state_before.pending.
columns:
  position: {dtype: int, nullable: false, checks: {ge: 1}}
  arm: {dtype: str, nullable: false}
  status: {dtype: str, nullable: false, checks: {isin: [ok, skipped]}}
  attempts: {dtype: int, nullable: false, checks: {ge: 1}}
  model: {dtype: str, nullable: false, checks: {matches: '.*\S.*'}}
