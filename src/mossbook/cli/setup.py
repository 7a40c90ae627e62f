"""`mossbook setup`."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from mossbook.cli import shared
from mossbook.cli.learn import learn_from, print_history
from mossbook.cli.output import printed_json, remark, say
from mossbook.core.errors import ModelError, NotFound
from mossbook.hooks import consent
from mossbook.hosts import HOSTS, Host

if TYPE_CHECKING:
    from mossbook.setup.install import FileChange
    from mossbook.workspace.settings import Settings

_CAPTURE = "Also store your prompts and the agents' final replies as memories, with secrets redacted?"
_HELP = f"""Register the server and hooks with your agent hosts, and fetch the model.

HOST is {" or ".join(", ".join(HOSTS).rsplit(", ", 1))}; by default, each that is
installed. A file is backed up before it changes, and the rest of it stays as it is. The exit status is 1
when a file had to be left alone.
"""


@click.command("setup", help=_HELP)
@click.argument("names", metavar="[HOST]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--remove", is_flag=True, help="Take the server and hooks out again. Memories stay.")
@click.option(
    "--capture/--no-capture",
    default=None,
    help="Whether hooks store your prompts and the final replies. Default: ask; with --yes, no change.",
)
@click.option(
    "--learn/--no-learn",
    default=None,
    help="Whether hooks keep rules, fixes and a log of the work. At first on, and off with a team's server.",
)
@click.option(
    "--server",
    metavar="URL",
    help="Use a team's server. The token is asked for, or read from standard input or MOSSBOOK_TOKEN.",
)
@click.option("--allow-http", is_flag=True, help="Send the token unencrypted to a server on another machine.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
@shared.common_options
def setup_command(
    names: tuple[str, ...],
    dry_run: bool,
    remove: bool,
    capture: bool | None,
    learn: bool | None,
    server: str | None,
    allow_http: bool,
    yes: bool,
) -> None:
    from mossbook.setup.commands import launch_for
    from mossbook.setup.install import Installer
    from mossbook.setup.settings_file import save_settings, saved_settings

    if shared.chosen()["space"]:
        raise click.UsageError("Hosts work in each project's own space. To fix one, use the setting `space`.")
    if server and (remove or shared.chosen()["store"]):
        raise click.UsageError("--server goes with neither --store nor --remove.")
    if remove and (capture, learn) != (None, None):
        raise click.UsageError("--remove takes the hooks out, so leave out --capture, --learn and the like.")
    if allow_http and not server:
        raise click.UsageError("--allow-http goes with --server URL.")
    hosts = _hosts(names, remove)
    settings = _settings(server, allow_http, remove, yes)
    settings = _learning(settings, learn, is_joining=bool(server))
    installer = Installer(settings.state_folder, None if remove else launch_for(settings))
    changes = installer.run(hosts, dry_run=True)
    leaving = saved_settings().get("server") if remove and not names else None
    _preview(hosts, changes, capture, leaving)
    _say_what_is_kept(settings, [] if remove else hosts)
    if not dry_run:
        if not yes and (leaving or any(each.edits for each in changes)):
            shared.confirm("Make these changes?")
        if not remove:
            _prepare(settings, capture if yes or capture is not None else _asked_capture(hosts), learn)
        changes = _applied(changes, installer.run(hosts, dry_run=False))
        if not remove:
            _finish(settings, hosts, changes)
            _offer_learning(settings, hosts, yes)
        elif leaving:
            save_settings(server=None, token=None, allow_http=None)
            _tell(f"Forgot {leaving} and its token. Commands use this machine's own store again.")
    elif not shared.wants_json():
        say("This was a dry run: nothing was changed.")
    printed_json(changes)
    sys.exit(1 if any(each.problem for each in changes) else 0)


def _hosts(names: tuple[str, ...], remove: bool) -> list[Host]:
    from mossbook.text import values

    named = dict.fromkeys(values.choice(each, "host", list(HOSTS)) for each in names)
    hosts = [HOSTS[name] for name in named] or [host for host in HOSTS.values() if host.is_installed()]
    if not hosts and not remove:
        known = ", ".join(HOSTS)
        raise NotFound(f"No agent host was found. Name one to set it up anyway: {known}.")
    return hosts


def _settings(server: str | None, allow_http: bool, remove: bool, yes: bool) -> "Settings":
    """A server and its token are tried before anything is changed."""
    from mossbook.cli.team import joining
    from mossbook.workspace.settings import load_any_settings

    settings = joining(server, allow_http, yes=yes) if server else load_any_settings(shared.chosen())
    if settings.server and not remove:
        from mossbook.remote.client import described, membership_here

        membership = membership_here(settings)
        _tell(f"{described(settings, membership)}. In other projects, nothing is read or stored.")
    return settings


def _learning(settings: "Settings", learn: bool | None, *, is_joining: bool) -> "Settings":
    """A yes that was given for one's own store is no yes to a team's reading one's words."""
    from mossbook.setup.settings_file import saved_settings

    is_new_team = is_joining and saved_settings().get("server") != settings.server
    return replace(settings, learn=settings.learn and not is_new_team if learn is None else learn)


def _say_what_is_kept(settings: "Settings", hosts: list[Host]) -> None:
    if not any(host.hooks for host in hosts):
        return
    if settings.learn:
        _tell(consent.WHAT_IS_KEPT + " Your team can read all of it." * bool(settings.server))
    else:
        why = ", since your team would read it" * bool(settings.server)
        _tell(f"Learning from your conversations is off{why}. `mossbook setup --learn` turns it on.")


def _offer_learning(settings: "Settings", hosts: list[Host], yes: bool) -> None:
    kept = (host.path(host.hooks.transcripts) for host in hosts if host.hooks and host.hooks.transcripts)
    if not settings.learn or not any(each.is_dir() for each in kept):
        return
    if yes or shared.wants_json() or not sys.stdin.isatty():
        _tell("`mossbook learn --dry-run` shows what can be learned from your past conversations.")
    elif click.confirm("Learn from your past conversations now? One command undoes it.", err=True):
        print_history(learn_from(settings, None, dry_run=False), dry_run=False)


def _tell(text: str) -> None:
    (remark if shared.wants_json() else say)(text)


def _preview(
    hosts: list[Host], changes: list["FileChange"], capture: bool | None, leaving: str | None
) -> None:
    for host in hosts:
        own = [each for each in changes if each.host == host.name and (each.edits or each.problem)]
        _tell(host.title if own else f"{host.title}: nothing to change")
        for change in own:
            lines = [f"left alone: {change.problem}"] if change.problem else change.edits
            _tell("\n    ".join([f"  {change.path}", *lines]))
    if not hosts:
        _tell("No agent host was found.")
    if capture is not None:
        _tell(f"Capturing conversations: {'on' if capture else 'off'}")
    if leaving:
        _tell(f"Settings: forget {leaving} and its token")


def _asked_capture(hosts: list[Host]) -> bool | None:
    """Asked once, and only where hooks could act on it. None leaves the setting as it is."""
    from mossbook.setup.settings_file import saved_settings

    if "capture" in saved_settings() or not any(host.hooks for host in hosts):
        return None
    try:
        return click.confirm(_CAPTURE, err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        return None


def _prepare(settings: "Settings", capture: bool | None, learn: bool | None) -> None:
    from mossbook.setup.settings_file import save_settings, saved_settings
    from mossbook.workspace import environment

    if settings.server:
        save_settings(server=settings.server, token=settings.token, allow_http=settings.allow_http or None)
    else:
        shared.workspace(may_download=False)  # a hook never upgrades a store
    environment.save(settings.state_folder)
    if capture is not None:
        save_settings(capture=capture)
    if learn is not None or (saved_settings().get("learn") and settings.server and not settings.learn):
        save_settings(learn=learn)
    if settings.learn:
        consent.note_told(settings)


def _applied(planned: list["FileChange"], made: list["FileChange"]) -> list["FileChange"]:
    foreseen = {each.problem for each in planned}
    for change in made:
        if change.edits:
            _tell(
                f"Changed {change.path}" + (f"; it was backed up as {change.backup}" if change.backup else "")
            )
        elif change.problem and change.problem not in foreseen:
            _tell(f"Left alone: {change.problem}")
    return made


def _finish(settings: "Settings", hosts: list[Host], changes: list["FileChange"]) -> None:
    from mossbook.setup import checks, variables

    _fetch_models(settings)
    remark(variables.local_settings(settings) or "")
    for warning in (each for host in hosts for each in checks.warnings(host, settings)):
        remark(f"{warning.detail}. {warning.remedy}")
    if settings.server and os.environ.get("MOSSBOOK_STORE"):
        remark("MOSSBOOK_STORE is set, so commands here still use that store, and not the team's. Unset it.")
    if changed := [host for host in hosts if any(each.edits for each in changes if each.host == host.name)]:
        advice = filter(None, (host.advice for host in changed))
        _tell(
            "\n".join(["Restart the hosts. `mossbook doctor` checks that they can reach Mossbook.", *advice])
        )
    if not settings.server:
        from mossbook.web.auth import sign_in_link

        when = (
            "While an agent or `mossbook web` runs" if settings.serve_pages else "While `mossbook web` runs"
        )
        _tell(
            f"{when}, open this link once, and citations will open in that browser:\n{sign_in_link(settings)}"
        )


def _fetch_models(settings: "Settings") -> None:
    from mossbook.workspace.models import Models

    models = Models(settings, may_download=False)
    try:
        if not models.keywords_only:
            _tell(f"The model {models.embedder(download=True).name} is ready.")
        models.reranker(download=True)
    except ModelError as error:
        remark(f"{error} Until then, search uses keywords only; `mossbook doctor --repair` tries again.")


COMMANDS = [setup_command]
