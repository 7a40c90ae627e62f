"""What `doctor` and `setup` say of a team's server."""

from contextlib import closing
from pathlib import Path

from mossbook.core.errors import MossbookError
from mossbook.core.records import Finding
from mossbook.hosts.team.connection import Connection, Standing, not_covered
from mossbook.workspace.settings import Settings

_SECONDS = 15


def standing_here(settings: Settings) -> Standing:
    with closing(Connection(settings, Path.cwd(), seconds=_SECONDS)) as connection:
        return connection.standing()


def described(settings: Settings, standing: Standing) -> str:
    return f"{settings.server}: {standing.principal} may {standing.role} in {', '.join(standing.spaces)}"


def findings(settings: Settings) -> list[Finding]:
    """A project that the team has no part in is no fault."""
    try:
        standing = standing_here(settings)
    except MossbookError as error:
        return [Finding("server", False, str(error))]
    return [
        Finding("server", True, described(settings, standing)),
        Finding("space", True, standing.space if standing.covered else not_covered(standing)),
    ]
