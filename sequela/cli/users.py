"""`sequela users`."""

from dataclasses import asdict
from typing import Annotated

import typer

from sequela.cli.node.options import AsJson, By, Config, open_node, who
from sequela.cli.terminal.output import aligned, print_json, tell, when

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Manage who may use the console and the API, and see what they did.")
app.add_typer(group, name="users")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that they sign in with.")]
RoleOption = Annotated[str, typer.Option(metavar="viewer|physicist|administrator", help="What they may do.")]
_PASS_IT_ON = "Give them this link, at which they choose a password. It works once, within three days:"


@group.command("list")
def list_(config: Config = None) -> None:
    """List the users."""
    from sequela.workflow.users import list_users

    rows = [
        (user.name, user.role, "set" if user.password_hash else "not yet chosen", when(user.created_at))
        for user in list_users(open_node(config))
    ]
    print("\n".join(aligned([("Name", "Role", "Password", "Added"), *rows])) if rows else "No users.")


@group.command()
def add(name: Name, role: RoleOption = "viewer", by: By = None, config: Config = None) -> None:
    """Add a user, and print the link at which they choose a password."""
    from sequela.workflow.users import add_user

    link = add_user(open_node(config), name, role, who(by))
    tell(_PASS_IT_ON)
    print(link)


@group.command()
def reset(name: Name, by: By = None, config: Config = None) -> None:
    """End a user's password and sessions, and print a link at which they choose a new one."""
    from sequela.workflow.users import reset_password

    link = reset_password(open_node(config), name, who(by))
    tell(_PASS_IT_ON)
    print(link)


@group.command("role")
def role_(name: Name, role: str, by: By = None, config: Config = None) -> None:
    """Make a user a viewer, a physicist or an administrator."""
    from sequela.workflow.users import set_role

    set_role(open_node(config), name, role, who(by))
    tell(f"The role of {name} is now {role}.")


@group.command()
def remove(name: Name, by: By = None, config: Config = None) -> None:
    """Remove a user, with their sessions and tokens."""
    from sequela.workflow.users import remove_user

    remove_user(open_node(config), name, who(by))
    tell(f"Removed {name}.")


@group.command()
def token(
    name: Name,
    label: Annotated[str, typer.Option(help="What uses the token. The audit trail shows it.")] = "api",
    role: RoleOption = "viewer",
    days: Annotated[int, typer.Option(help="How long it lasts.")] = 365,
    by: By = None,
    config: Config = None,
) -> None:
    """Print a new API token for a user. It cannot be shown again."""
    from sequela.workflow.keys import new_token

    print(new_token(open_node(config), name, label, role, days, who(by)))


@group.command()
def tokens(config: Config = None) -> None:
    """List the API tokens."""
    from sequela.workflow import keys

    rows = [
        (each.id, each.user, each.label, each.role, when(each.used_at) if each.used_at else "", when(each.expires_at))
        for each in keys.tokens(open_node(config))
    ]
    heading = ("Token", "User", "Label", "Role", "Last used", "Expires")
    print("\n".join(aligned([heading, *rows])) if rows else "No tokens.")


@group.command()
def revoke(
    number: Annotated[int, typer.Argument(metavar="TOKEN", help="Its number in `sequela users tokens`.")],
    by: By = None,
    config: Config = None,
) -> None:
    """End an API token."""
    from sequela.workflow.keys import revoke_token

    revoke_token(open_node(config), number, who(by))
    tell(f"Revoked token {number}.")


@group.command()
def audit(
    user: Annotated[str, typer.Option(metavar="NAME", help="Only what this user and their tokens did.")] = "",
    patient: Annotated[str, typer.Option(metavar="ID", help="Only what concerns this patient.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=10_000_000, help="Show at most this many entries.")] = 50,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show the audit trail, newest first."""
    from sequela.store.audit import entries

    found = entries(open_node(config).store, who=user, patient_id=patient, limit=limit)
    if as_json:
        print_json([asdict(entry) for entry in found])
        return
    rows = [(when(each.at), each.who, each.patient_id or "", each.plan_id or "", each.what) for each in found]
    print("\n".join(aligned([("When", "Who", "Patient", "Plan", "What"), *rows])) if rows else "No entries.")
