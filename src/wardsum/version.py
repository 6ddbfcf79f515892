"""The number of this release, as results, traces and the package's metadata give it."""

RELEASE = "0.4.0"
