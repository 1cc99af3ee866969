"""Makes a round from result files, for `bench compare` and `bench import`.

`draft` turns what `reading` found into a plan, items and `runs`. An import goes on through
`recording`, which checks it and writes it to the ledger.
"""
