"""What a Python program calls: `running` runs a study, and `result` is what it gets back.

These lie above `report`, since a result shows the report's own tables.
"""
