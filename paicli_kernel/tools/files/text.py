"""Text files as people save them: any encoding, byte-order mark and line ending."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .legacy import guess_legacy

CHUNK = 65_536
MAX_SNIFF_BYTES = 64_000_000  # how far to look for the first byte that is not ASCII
# UTF-32 comes first, as its mark begins with the mark of UTF-16.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
TEXT_BYTES = bytes([*b"\a\b\t\n\v\f\r\x1a\x1b", *range(32, 256)])


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    mark: bytes = b""

    @property
    def errors(self) -> str:
        """The error handler under which damaged bytes survive decoding and encoding."""
        return "surrogatepass" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        """A whole file's text, with its own line endings."""
        return data[len(self.mark) :].decode(self.name, self.errors)

    def offset(self, text: str, index: int) -> int:
        """Where `text[index]` lies in the file that `text` was decoded from."""
        return len(self.mark) + len(text[:index].encode(self.name, self.errors))


def detect(file: BinaryIO) -> Encoding | None:
    """The encoding of an open file, or None if it is binary."""
    sample = file.read(CHUNK)
    for mark, name in MARKS.items():
        if sample.startswith(mark):
            return Encoding(name, mark)
    if b"\0" in sample and (utf16 := _unmarked_utf16(sample)):
        return utf16
    # An export may leave a stray NUL in text. Random bytes hold about 9% control codes.
    allowed = max(2, len(sample) // (200 if b"\0" in sample else 10))
    if len(sample.translate(None, TEXT_BYTES)) > allowed:
        return None
    while sample and sample.isascii() and file.tell() < MAX_SNIFF_BYTES:
        sample = file.read(CHUNK)
    sample += file.read(CHUNK)
    text = codecs.utf_8_decode(sample, "replace", len(sample) < CHUNK)[0]
    damaged = text.count("\ufffd") - sample.count("\ufffd".encode())
    not_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if damaged * 4 <= not_ascii:  # a stray byte does not make UTF-8 into something else
        return Encoding()
    return Encoding(guess_legacy(sample))


def _unmarked_utf16(sample: bytes) -> Encoding | None:
    for name in ("utf-16-le", "utf-16-be"):
        with contextlib.suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder(name)().decode(sample)
            plain = len(re.findall(r"[ -~\t\r\n]", text))
            if plain > max(1, len(text) // 3) and not re.search(r"[\0-\x08\x0e-\x1a]", text):
                return Encoding(name)
    return None


def text_chunks(file: BinaryIO, encoding: Encoding) -> Iterator[str]:
    """The file's text in pieces of bounded size, with every line ending as "\\n"."""
    file.seek(len(encoding.mark))
    decoder = codecs.getincrementaldecoder(encoding.name)("replace")
    lines = io.IncrementalNewlineDecoder(decoder, translate=True)
    while data := file.read(CHUNK):
        yield lines.decode(data)
    yield lines.decode(b"", final=True)


def read_text(path: str | Path) -> str:
    """A whole text file in any encoding. Raises ValueError if it is binary."""
    with open(path, "rb") as file:
        if (encoding := detect(file)) is None:
            raise ValueError(f"{Path(path).name} is a binary file, not text.")
        return "".join(text_chunks(file, encoding))


def decode_output(data: bytes) -> str:
    """What programs wrote: some lines may be in UTF-8, and others in the system's old encoding."""
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode()
    lines = data.split(b"\n")
    odd = dict.fromkeys(line for line in lines if line.decode(errors="ignore").encode() != line)
    legacy = guess_legacy(b"\n".join(odd))
    return "\n".join(line.decode(legacy if line in odd else "utf-8", "replace") for line in lines)


def with_newlines(text: str, newline: str = "\n") -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", newline)


def newline_of(text: str) -> str:
    """The line ending that `text` mostly uses."""
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)
