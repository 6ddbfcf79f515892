"""The table of releases, by the name that a scenario's `release` key gives."""

from wardsum.releases.curve import CurveRelease
from wardsum.releases.release import ModelRelease, Release
from wardsum.releases.weights import WeightsRelease

RELEASES: dict[str, Release] = {
    each.name: each for each in (ModelRelease(), CurveRelease(), WeightsRelease())
}
