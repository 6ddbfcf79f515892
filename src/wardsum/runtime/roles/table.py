"""The table of roles: which function each party runs."""

import sqlite3

from wardsum.actors.party import Party
from wardsum.errors import InputError
from wardsum.runtime.local import Local, PartyResult, RoleFunction
from wardsum.runtime.roles import printed
from wardsum.runtime.roles.cloud import cloud, dealer
from wardsum.runtime.roles.hospital import hospital
from wardsum.runtime.roles.owner import owner
from wardsum.runtime.roles.researcher import researcher
from wardsum.scenario.settings import Role, Scenario

_HARDENED: dict[Role, RoleFunction] = {
    "hospital": hospital,
    "owner": owner,
    "dealer": dealer,
    "cloud": cloud,
    "researcher": researcher,
}
_PRINTED: dict[Role, RoleFunction] = {
    "hospital": printed.hospital,
    "owner": printed.owner,
    "dealer": printed.dealer,
    "cloud": printed.cloud,
    "researcher": printed.researcher,
}


async def play_role(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    """Any party's part in a built-in protocol."""
    parts = _PRINTED if scenario.printed else _HARDENED
    try:
        return await parts[scenario.parties[me.name].role](me, scenario, local)
    except sqlite3.Error as error:  # such as a full disk
        raise InputError(f"cannot use {local.store or 'a temporary store'}: {error}") from None
