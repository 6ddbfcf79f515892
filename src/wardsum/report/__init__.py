"""Offline pages about a run or an audit, and exports of a trace."""
