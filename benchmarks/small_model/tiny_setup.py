"""tiny.py in the sandbox, for `paicli eval --setup benchmarks/small_model/tiny_setup.py:TINY`.

It uses the local model in your settings. Start it in the checkout, as `python -m paicli_kernel`.
"""

import sys
from pathlib import Path

from benchmarks.small_model.peers import Peer
from benchmarks.small_model.relay import Relay
from benchmarks.small_model.setups import STEPS
from paicli_kernel.settings import load_settings

settings = load_settings()
relay = Relay(settings.base_url, Path("build/small_model/cache").resolve())
TINY = Peer("tiny", settings.model, STEPS, Path(sys.prefix), relay)
