"""rtlevolve mcp"""

import importlib.util
from typing import Any

import click

from rtlevolve.cli import options
from rtlevolve.core.errors import ToolError


@click.command(
    epilog="""\b
Examples:
  rtlevolve mcp
  rtlevolve mcp rtl/*.v --top mac --flow librelane"""
)
@options.workbench
def mcp(**flags: Any) -> None:
    """Serve the workbench to a coding agent, over the standard input and output.

    The design is that of the flags or of rtlevolve.toml, unless the agent names another.
    """
    from rtlevolve.tools.versions import install_line

    if importlib.util.find_spec("mcp") is None:
        raise ToolError("this command needs the MCP SDK", fix=install_line("mcp"))
    from rtlevolve.cli.mcp_server import serve

    serve(flags)
