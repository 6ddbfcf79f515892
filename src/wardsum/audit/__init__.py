"""What could a coalition have learned? Views of a full trace, detectors and reconstructions."""
