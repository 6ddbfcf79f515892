"""Parties on separate hosts, over mutual TLS 1.3 with pinned certificates."""
