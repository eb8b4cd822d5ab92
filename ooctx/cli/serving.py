"""Commands that serve a store."""

import logging

import click

from ooctx.cli.options import Location, located


@click.command()
@located
@click.option(
    "--listen",
    default="127.0.0.1:50051",
    show_default=True,
    metavar="HOST:PORT",
    help="Port 0 takes any that is free.",
)
def serve(location: Location, listen: str) -> None:
    """Serve a store over gRPC, until Ctrl-C or SIGTERM. With --app, a missing store is made.

    \b
    ooctx serve shop.db --listen 127.0.0.1:50051 --app shop.py
    """
    from ooctx_servers import grpc

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with location.open(create=True) as store:
        grpc.serve(store, listen, lambda address: click.echo(f"Listening on grpc://{address}"))


COMMANDS = [serve]
