"""Which part each party plays."""

from wardsum.actors.party import Party
from wardsum.study import cloud_roles
from wardsum.study.analysis import Local, Play, Takings
from wardsum.study.hospital_role import hospital
from wardsum.study.scenario.settings import Role, Scenario

_HARDENED: dict[Role, Play] = {
    "hospital": hospital,
    "owner": cloud_roles.owner,
    "dealer": cloud_roles.dealer,
    "cloud": cloud_roles.cloud,
    "researcher": cloud_roles.researcher,
}


async def play(me: Party, scenario: Scenario, local: Local) -> Takings:
    return await _HARDENED[scenario.parties[me.name].role](me, scenario, local)
