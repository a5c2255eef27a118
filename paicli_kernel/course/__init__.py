"""What the chapters share: the exercise checker, figures, and a view of the package's source."""

from . import figures
from .checker import check
from .own_agent import save_agent
from .source import show_source

__all__ = ["check", "figures", "save_agent", "show_source"]
