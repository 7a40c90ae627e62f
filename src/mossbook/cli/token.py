"""Commands for access tokens."""

from typing import TYPE_CHECKING

import click

from mossbook.cli import shared
from mossbook.cli.output import local, printed_json, remark, report, table
from mossbook.cli.shared import TEXT, common_options
from mossbook.core.grant import ROLES

if TYPE_CHECKING:
    from mossbook.access.tokens import Token


@click.group("token")
def token_command() -> None:
    """Give teammates access to a shared server."""


@token_command.command()
@click.argument("name", type=TEXT)
@click.option(
    "--spaces",
    type=TEXT,
    multiple=True,
    metavar="NAME",
    help="A space that it may use, or * for all. May be repeated. Default: the current one.",
)
@click.option("--role", type=click.Choice(ROLES), default="write", show_default=True, help="What it may do.")
@click.option(
    "--principal", type=TEXT, metavar="WHO", help="Whose global memories and sessions it has. Default: NAME."
)
@click.option("--expires", metavar="DATE", help='When it stops working, such as "in 90 days".')
@common_options
def create(name: str, spaces: tuple[str, ...], role: str, principal: str | None, expires: str | None) -> None:
    """Make a token, and print its secret once."""
    from mossbook.access import tokens
    from mossbook.workspace.spaces import EVERY_SPACE

    chosen = spaces or [shared.book().space]
    known = {each.name for each in shared.workspace().spaces().roots()}
    token, secret = tokens.create(
        shared.workspace(), name, spaces=chosen, role=role, principal=principal, expires=expires
    )
    places = ", ".join(
        "every space" if each == EVERY_SPACE else each if each in known else f"{each} (a new space)"
        for each in token.spaces
    )
    remark(f"{token.name} has the role {token.role} in {places}. Its secret is shown only now.")
    report({**token.to_dict(), "secret": secret}, secret)


@token_command.command("list")
@common_options
def list_tokens() -> None:
    """List tokens, without their secrets."""
    from mossbook.access import tokens

    found = tokens.listed(shared.workspace())
    if not printed_json(found) and found:
        rows = (
            [each.name, each.principal, each.role, _state(each), ", ".join(each.spaces)] for each in found
        )
        table(["name", "principal", "role", "state", "spaces"], rows)
    if not found:
        remark("No tokens. `mossbook token create NAME` makes one.")


@token_command.command()
@click.argument("name", type=TEXT)
@common_options
def revoke(name: str) -> None:
    """Stop a token from working, at once and on every server."""
    from mossbook.access import tokens

    token = tokens.revoke(shared.workspace(), name)
    report(token, f"Revoked {token.name}.")


def _state(token: "Token") -> str:
    if token.revoked_at:
        return f"revoked {local(token.revoked_at)}"
    if token.expires:
        return f"{'until' if token.is_valid(shared.workspace().now()) else 'expired'} {local(token.expires)}"
    return "valid"
