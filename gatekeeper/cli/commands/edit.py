"""`gatekeeper edit add-rule` and `edit bump`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.help_pages import Command, CommandGroup
from gatekeeper.cli.options import ConfigFile, ContractFile, RegistryUrl, Variables
from gatekeeper.cli.render.output import Located, remark, say, say_findings
from gatekeeper.contract.model.literals import counted
from gatekeeper.errors import UsageError

if TYPE_CHECKING:
    from gatekeeper.edit.document import Document
    from gatekeeper.workspace.bump import BumpPlan

app = typer.Typer(
    name="edit",
    cls=CommandGroup,
    no_args_is_help=True,
    help="Add a rule or bump the version, keeping the file's layout and comments.",
)

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changed lines, and write nothing.")]

_NOT_WRITTEN = "dry run: nothing was written"


@app.command("add-rule", cls=Command)
def add_rule(
    path: ContractFile,
    rule: Annotated[list[str], typer.Argument(metavar="KEY=VALUE", help="The rule, as ODCS keys and values.")],
    field: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The field, such as `customer.id` or `items[].qty`. Default: none."),
    ] = None,
    object_name: Annotated[
        str | None, typer.Option("--object", metavar="NAME", help="The object or its topic, if there are several.")
    ] = None,
    dry_run: DryRun = False,
    var: Variables = None,
) -> None:
    """Add a rule to a contract, and say what it will do and what bump it needs.

    ```
    --field email      metric=nullValues
    --field email      metric=nullValues mustBeLessThan=5 unit=percent
    --field order_id   metric=duplicateValues
    --field status     validValues=placed,paid severity=warning
    --field coupon     pattern='^[A-Z]+$' id=coupon_shape
    --field total      minimum=0 maximum=500
    --field placed_at  freshness=5min
    --field buyer_id   to=customers#customers.id
    metric=rowCount mustBeGreaterThan=0 gatekeeper.window=5min
    query='SELECT COUNT(*) FROM {object} WHERE discount > total'
    ```

    The keys are those of a `quality` entry, of its `arguments`, and of `logicalTypeOptions`.
    The default operator is `mustBe=0`. With `severity=warning`, a violation is counted and the record passes.
    """
    from gatekeeper.cli import contract_files, edit_in_place
    from gatekeeper.edit import add_rule, words

    request = words.read_words(rule)
    with edit_in_place.opened(path, contract_files.variables(var)) as document:
        addition = add_rule.add_rule(document, request, object_name, field)
        if not addition.promises:
            say(f"{path} already has this rule, or one that says the same, so nothing changed")
            return
        edit_in_place.save(path, document, addition.document, dry_run=dry_run)
    for promise in addition.promises:
        say(f"{promise.rule.id} is {promise.enforcement}: {promise.detail}")
    if addition.bump:
        say(f"This change needs a {addition.bump} bump; `gatekeeper edit bump {path}` sets the version")
    say_findings((Located(str(path), each) for each in addition.warnings), err=True)
    if errors := sum(each.severity == "error" for each in addition.document.linted.findings):
        remark(f"note: the contract already had {counted(errors, 'error')}; see gatekeeper lint")
    if dry_run:
        remark(_NOT_WRITTEN)


@app.command(cls=Command)
def bump(
    path: ContractFile,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="registry|git:REF|FILE",
            help="The earlier version. Default: the registry if one is set, else git:HEAD.",
        ),
    ] = None,
    dry_run: DryRun = False,
    var: Variables = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Raise the version as far as the contract's changes need. A version that is high enough stays."""
    from gatekeeper.cli import contract_files, edit_in_place
    from gatekeeper.cli.render.diff import say_changes
    from gatekeeper.edit.version import set_version
    from gatekeeper.governance.changes import required_bump
    from gatekeeper.governance.diff.contracts import diff

    with edit_in_place.opened(path, contract_files.variables(var)) as document:
        plan, where = _plan_bump(document, path, against, registry_url, config)
        contract, baseline = plan.contract, plan.baseline
        if not baseline:
            say(f"{contract.id} has no earlier version {where}, so it stays at {contract.version}")
            return
        changes = diff(baseline, contract)
        say_changes(str(path), changes)
        needed = f"needs a {required_bump(changes)} bump" if changes else "no change in meaning"
        say(f"Compared with {baseline.version} {where}: {needed}")
        if plan.version == contract.version:
            say(f"{contract.id} stays at {contract.version}" + ", which is enough" * bool(changes))
            return
        edited = set_version(document, plan.version)
        edited.check_against(document)
        edit_in_place.save(path, document, edited, dry_run=dry_run)
    say(f"{contract.id} goes from {contract.version} to {plan.version}" + (plan.reason and f", because {plan.reason}"))
    if contract.version < baseline.version:
        remark(f"warning: the file was behind {baseline.version}; check that it doesn't undo that version's changes")
    if dry_run:
        remark(_NOT_WRITTEN)


def _plan_bump(
    document: "Document", path: Path, against: str | None, registry_url: str | None, config: Path | None
) -> tuple["BumpPlan", str]:
    """Also says where the baseline was looked for."""
    from gatekeeper.settings import load_settings
    from gatekeeper.workspace.bump import against_file, against_git, against_registry

    if against is None or against == "registry":
        settings = load_settings(config, registry_url=registry_url)
        if against or settings.registry_url:
            return against_registry(document, settings.connect_registry(), remark), "in the registry"
        try:
            return against_git(document, path, "HEAD"), "at git:HEAD"
        except UsageError as fault:
            raise UsageError(
                f"there is no earlier version to compare with: no registry is set, and {fault}. "
                "Pass --registry-url, or --against with an earlier file"
            ) from None
    if against.startswith("git:"):
        return against_git(document, path, against.removeprefix("git:")), f"at {against}"
    if not Path(against).exists():
        raise UsageError(f"--against takes registry, git:REF or a file, and there is no file {against!r}")
    return against_file(document, Path(against)), f"in {against}"
