"""The name under which this module was released."""

from ..core.lazy import moved

moved(__name__, "paicli_kernel.context.grounding")
