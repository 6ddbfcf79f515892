"""The study's own part of a cloud: what is uploaded, what is released, and further rounds."""
