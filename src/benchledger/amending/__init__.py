"""Appends amendments to the ledger: withdrawals, removals, equivalences, tags and audits."""
