"""Showing the package's own code in a chapter, so that the two cannot drift apart."""

import inspect
import textwrap
from typing import Any


def show_source(*things: Any) -> None:
    """Display the source of functions, classes or tools, as installed."""
    from IPython.display import display
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    source = "\n\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in things)
    # Markdown's code blocks wrap in mid-word in a narrow window. This one scrolls.
    formatter = HtmlFormatter(nowrap=True, noclasses=True)
    style = "white-space: pre; overflow-x: auto; padding: 0.6em; background: #f8f8f8; color: #111"
    page = f'<pre style="{style}">{highlight(source, PythonLexer(), formatter)}</pre>'
    display({"text/html": page, "text/plain": source}, raw=True)
