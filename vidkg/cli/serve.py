"""`vidkg serve`."""

import signal
from typing import Annotated
from urllib.parse import urlencode

import typer

from vidkg.cli.options import LibraryOption, open_library
from vidkg.cli.output import say, tell

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name of this server; needs a token too."),
    ] = None,
    query_timeout: Annotated[
        float, typer.Option(min=0.1, max=86_400, metavar="SECONDS", help="For one SPARQL query.")
    ] = 30,
    query_size: Annotated[
        float, typer.Option(min=0.001, max=1000, metavar="MB", help="For one query's result.")
    ] = 100,
    library: LibraryOption = None,
) -> None:
    """Serve the web app at /, and the SPARQL Protocol at /sparql.

    Where a token is needed it is $VIDKG_TOKEN, or else a new one that is printed.
    """
    from vidkg.web.answering import Limits
    from vidkg.web.guard import is_loopback
    from vidkg.web.server import TOKEN_VARIABLE, Server, access_for

    access, opened = access_for(host, allow_host or ()), open_library(library)
    server = Server(opened, host, port, access, Limits(query_timeout, query_size))
    say(f"{server.url}/?{urlencode({'token': access.token})}" if access.is_new else server.url)
    if access.token:
        source = "in that link" if access.is_new else f"${TOKEN_VARIABLE}; give it as the password"
        exposed = " Plain HTTP shows it, and the footage, to the network."
        tell(f"The token is {source}.{'' if is_loopback(host) and not allow_host else exposed}")
    tell(f"Serving {opened.folder.path}, with SPARQL at {server.url}/sparql. Ctrl-C stops it.")
    # The server passes Ctrl-C on once it has shut down. Python would then wait for a training.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server.run()
