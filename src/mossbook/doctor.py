"""A check-up of the store, its indexes and the model, and the repairs that need no judgement."""

from mossbook.bank.open_indexes import keep_up
from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError, StoreError
from mossbook.core.records import Finding
from mossbook.inference.loader import unpinned_folder
from mossbook.recall import code
from mossbook.recall.embeddings import embed_backlog, try_backlog
from mossbook.recall.index import INDEX_VERSION, index_entry
from mossbook.store.checks import REPAIR, Damaged
from mossbook.store.protocol import Store
from mossbook.text.display import counted
from mossbook.workspace.carriers import carried_store
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace

_NOTING_SECONDS = 600.0


def examine(workspace: Workspace) -> list[Finding]:
    """Changes nothing, and downloads nothing unless the workspace's models may download."""
    return _examine(workspace, None)


def _examine(workspace: Workspace, failure: ModelError | None) -> list[Finding]:
    """`failure` is what has just stopped a repair."""
    from mossbook.store.backups import copy_findings

    copies = [] if workspace.grant else copy_findings(workspace.settings.store, workspace.settings.backups)
    if not workspace.grant and (
        warning := carried_store(workspace.settings.store, workspace.settings.sync_folder)
    ):
        copies.append(Finding("location", False, warning))
    try:
        findings = workspace.store.check()
    except StoreError as error:
        remedy = None if isinstance(error, Damaged) else "Restore a backup, or import your latest export."
        return [Finding("store", False, str(error), remedy), *copies]
    is_readable = all(each.ok for each in findings if each.subject == "store")
    return [*findings, *copies, *(_examine_models(workspace, failure) if is_readable else [])]


def salvage_if_damaged(settings: Settings) -> list[Finding]:
    """It needs no open store, since a damaged one may not open."""
    from mossbook.store.backups import file_of, is_damaged, mend

    if not is_damaged(settings.store, settings.lock_timeout):
        return []
    kept, losses = mend(file_of(settings.store), settings.lock_timeout, _reindex)
    done = f"rebuilt from all that could be read; the damaged file is kept as {kept}"
    if not losses:
        return [Finding("salvage", True, f"{done}\nno memory was lost")]
    remedy = "A backup may hold these: export it with --store, and import that."
    return [Finding("salvage", False, "\n".join([done, *losses]), remedy)]


def repair(workspace: Workspace, progress: Progress | None = None) -> list[Finding]:
    """Salvage, rebuild everything derived, fetch the models, finish embedding and purging; then examine."""
    salvage = [] if workspace.grant else salvage_if_damaged(workspace.settings)
    reindex(workspace)
    workspace.store.scrub()
    code.catch_up(workspace, _NOTING_SECONDS, afresh=True)
    try:
        if not workspace.models.keywords_only:
            model = workspace.models.embedder(download=True).name
            embed_backlog(workspace, progress, "all")
            with workspace.store.writing() as writer:
                writer.drop_embeddings(keep=model)
        keep_up(workspace, progress)
        workspace.models.reranker(download=True)
    except ModelError as error:
        return [*salvage, *_examine(workspace, error)]
    return [*salvage, *examine(workspace)]


def reindex(workspace: Workspace) -> None:
    _reindex(workspace.store)


def _reindex(store: Store) -> None:
    with store.writing() as writer:
        writer.reindex(index_entry, INDEX_VERSION)


def reindex_if_outdated(workspace: Workspace) -> None:
    with workspace.store.reading() as reader:
        built_by = reader.index_version()
    if built_by is not None and built_by < INDEX_VERSION:
        reindex(workspace)


def _examine_models(workspace: Workspace, failure: ModelError | None) -> list[Finding]:
    if workspace.models.keywords_only:
        unrepaired = [Finding("reranker", False, str(failure))] if failure else []
        return [Finding("model", True, "none, by choice: search uses keywords only"), *unrepaired]
    try:
        embedder = workspace.models.embedder()
        dimensions = len(embedder.embed_query("a check-up"))
        reranker = workspace.models.reranker()
    except ModelError as error:  # each of these names its own remedy
        return [Finding("model", False, str(failure or error), "Until then, search uses keywords only.")]
    with workspace.store.reading() as reader:
        waiting = reader.count_unembedded(embedder.name)
    reranked = f"; reranker {reranker.name}" if reranker else ""
    return [
        Finding("model", True, f"{embedder.name}, {dimensions} dimensions{reranked}{_revision(workspace)}"),
        _examine_vectors(workspace, waiting, failure),
    ]


def _revision(workspace: Workspace) -> str:
    if workspace.grant or not workspace.models.is_at_hand:
        return ""
    folder = unpinned_folder(workspace.settings.model)
    return (
        f"\nThis is not the revision that Mossbook pins, so other machines may make other vectors. "
        f"To match them, delete {folder} and run `mossbook doctor --repair`."
        if folder
        else ""
    )


def _examine_vectors(workspace: Workspace, waiting: int, failure: ModelError | None) -> Finding:
    if waiting and not failure and workspace.settings.model_url and not workspace.grant:
        try:
            try_backlog(workspace)  # a server may take a short query and refuse these
        except ModelError as error:
            failure = error
    if not waiting and not failure:
        return Finding("vectors", True, "complete")
    left = counted(waiting, "memory") if waiting else "earlier versions, the archive or the bank"
    return Finding("vectors", False, f"not embedded yet: {left}", str(failure or REPAIR))
