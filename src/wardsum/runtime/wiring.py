"""Which part each party plays."""

import sqlite3

from wardsum.actors.party import Party
from wardsum.errors import InputError
from wardsum.runtime import cloud_roles
from wardsum.runtime.analysis import Local, PartyResult, RoleFunction
from wardsum.runtime.roles import printed as paper_roles
from wardsum.runtime.roles.hospital import hospital
from wardsum.scenario.settings import Role, Scenario

_HARDENED: dict[Role, RoleFunction] = {
    "hospital": hospital,
    "owner": cloud_roles.owner,
    "dealer": cloud_roles.dealer,
    "cloud": cloud_roles.cloud,
    "researcher": cloud_roles.researcher,
}
_PRINTED: dict[Role, RoleFunction] = {
    "hospital": paper_roles.hospital,
    "owner": paper_roles.owner,
    "dealer": paper_roles.dealer,
    "cloud": paper_roles.cloud,
    "researcher": paper_roles.researcher,
}


async def play(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    parts = _HARDENED if scenario.variant == "hardened" else _PRINTED
    try:
        return await parts[scenario.parties[me.name].role](me, scenario, local)
    except sqlite3.Error as error:  # such as a full disk
        raise InputError(f"cannot use {local.store or 'a temporary store'}: {error}") from None
