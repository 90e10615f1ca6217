"""`sequela backup` and `sequela restore`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import Config, open_node, who
from sequela.cli.terminal.output import when
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.store.backup import Contents

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The backup's folder.")]


@app.command()
def backup(folder: Folder, config: Config = None) -> None:
    """Copy the node's database and files, while it runs. A later run into the same folder copies only what is new."""
    from sequela.store import audit
    from sequela.store.backup import back_up

    store = open_node(config).store
    audit.record(store, who(None), "download", f"Started a backup to {folder.absolute()}")
    contents = back_up(store, folder.absolute(), _progress)
    print(f"Backed up to {folder}: {_size(contents)}.")
    if contents.missing:
        raise InputError(
            f"{len(contents.missing)} stored file(s) are missing from the data folder and so from the backup, such as "
            f"{contents.missing[0]}. Check the disk, and send the plans again. backup.json lists them all"
        )


@app.command()
def restore(folder: Folder, config: Config = None) -> None:
    """Fill a new node from a backup, on either kind of database. It never overwrites patients."""
    from sequela.store import backup as backups

    contents = backups.read_backup(folder)
    store = open_node(config, create=True).store
    backups.restore(store, folder, contents, _progress)
    print(f"Restored the backup of {when(contents.made_at)} to {store.root}: {_size(contents)}.")


def _progress(locations: Sequence[str]) -> Iterable[str]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(locations, "Copying", console=console, transient=True, disable=not console.is_terminal)


def _size(contents: Contents) -> str:
    return f"{len(contents.sizes):,} files, {sum(contents.sizes.values()) / 1e6:,.1f} MB"
