"""What SmolLM2 needs after an import, before it can call tools well."""

import re
import shutil
import struct
import tempfile
from pathlib import Path

from .. import CommandError
from .api import Ollama
from .hub import create

PRE_TOKENIZER = "tokenizer.ggml.pre"  # how text is split before it is turned into tokens
HEAD_BYTES = 8_000_000  # the metadata, with the vocabulary, lies well within this
STRING = struct.pack("<I", 8)  # GGUF's code for that type of value


def is_smollm2(repository: str) -> bool:
    return bool(re.fullmatch(r"huggingfacetb/smollm2-.*-instruct", repository.lower()))


def fix_tokenizer(model: str, ollama: Ollama, folder: Path) -> bool:
    """Set the pre-tokenizer that Ollama's import leaves at "default". Say whether it had to.

    Under the default rule the model is fed tokens that it never saw in training, and garbles code.
    """
    about = ollama.show(model)
    if about.get("model_info", {}).get(PRE_TOKENIZER) != "default":
        return False
    print("Mending its tokenizer.", flush=True)
    weights = Path(re.findall(r"^FROM (.+)$", about["modelfile"], re.MULTILINE)[0].strip())
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            with weights.open("rb") as old, open(Path(scratch, "mended.gguf"), "wb") as new:
                new.write(_patched_header(old.read(HEAD_BYTES)))
                shutil.copyfileobj(old, new)
        except OSError as error:
            raise CommandError(
                f"{weights} could not be copied: {error.strerror}. If that Ollama runs as another "
                "user or in a container, pass a free --port to start one of your own."
            ) from None
        if not create(model, "./mended.gguf", Path(scratch), ollama):
            raise CommandError("Ollama refused the mended model, and says why above.")
    return True


def _patched_header(head: bytes) -> bytes:
    """Patch the GGUF header. Its size must not change, so an unused key gets one byte longer."""
    key = _text(PRE_TOKENIZER) + STRING
    changes = {
        key + _text("default"): key + _text("smollm"),
        _text("tokenizer.chat_template"): _text("tokenizer.chat_template_"),
    }
    for old, new in changes.items():
        if head.count(old) != 1:
            raise CommandError(
                "This Ollama writes a model in a way that is new to us. Upgrade paicli."
            )
        head = head.replace(old, new)
    return head


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()
