"""The checks. Each takes an audit's scope, and yields findings, doubts and what it covered."""
