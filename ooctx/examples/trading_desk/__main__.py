import signal
import tempfile
from pathlib import Path

import click

import ooctx
from ooctx.examples.trading_desk.desk import open_desk
from ooctx.examples.trading_desk.story import head


@click.command()
@click.argument("folder", required=False, type=click.Path(path_type=Path))
def main(folder: Path | None) -> None:
    """Run the trading desk. A new FOLDER, if you name one, keeps its store and its server's log."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no process is left behind
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if folder:
                folder.mkdir(parents=True)
            with open_desk(folder or Path(scratch)) as seat:
                head(seat)
        except (ooctx.Error, OSError) as error:
            raise click.ClickException(str(error)) from None


main(prog_name=f"python -m {__package__}")
