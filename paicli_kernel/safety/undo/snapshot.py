"""The state of a workspace at one moment. Only files that look changed are read and copied."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from ...core.workspace import Workspace
from ..places import Places, is_generated, is_under, walk
from .store import State, Store

MAX_FILE_BYTES, MAX_TOTAL_BYTES, MAX_ENTRIES = 50_000_000, 1_000_000_000, 100_000
WHOLE = ""  # the path of the workspace itself

Listing = dict[str, os.stat_result]


class Scanner:
    """Paths here are relative to the workspace. A scope is a list of them, or of `WHOLE`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.places = workspace, Places(workspace)
        self.store = Store(workspace.home, workspace.root)
        self.prefix = os.path.join(workspace.root, "")
        self._stores = os.path.realpath(self.store.path.parent)
        self._known: dict[str, tuple[str, str]] | None = None

    def is_covered(self, path: str) -> bool:
        """Undo keeps out of `.git`, PAICLI_HOME, the open notebook and the like."""
        full, state = self.prefix + path, self.places.state
        return not (
            ".git" in path.lower().split(os.sep)
            or (is_under(full, state) and not is_under(self.places.root, state))
            or any(is_under(full, os.path.realpath(other)) for other in self.workspace.protected)
        )

    def listing(self, scope: Iterable[str]) -> Listing:
        found = dict(islice((e for top in scope for e in self._entries(top)), MAX_ENTRIES + 1))
        if len(found) > MAX_ENTRIES:
            raise OSError(f"the workspace has over {MAX_ENTRIES:,} files. Work in a smaller folder")
        return found

    def _entries(self, top: str) -> Iterator[tuple[str, os.stat_result]]:
        full, start = os.path.normpath(self.prefix + top), len(self.prefix)
        if top and (status := self.status(top)):
            yield top, status
        if os.path.islink(full):
            return
        skipped = {self._stores, *map(os.path.realpath, self.workspace.protected)}

        for entry in walk(full, lambda folder: folder.path not in skipped):
            try:
                if entry.is_dir(follow_symlinks=False) and self._is_left_out(entry):
                    skipped.add(entry.path)
                is_draft = entry.name.startswith(".paicli-")  # another worker's write, half done
                if entry.path not in skipped and entry.name != ".git" and not is_draft:
                    yield entry.path[start:], entry.stat(follow_symlinks=False)
            except OSError:  # gone since it was listed
                continue

    def _is_left_out(self, folder: os.DirEntry[str]) -> bool:
        is_private = self.places.of_real(folder.path, True) in ("secret", "settings")
        return is_private or folder.name == ".ipynb_checkpoints" or is_generated(folder)

    def status(self, path: str) -> os.stat_result | None:
        """None as well if the way there leads through a link."""
        folder = os.path.dirname(self.prefix + path)
        try:
            return os.lstat(self.prefix + path) if os.path.realpath(folder) == folder else None
        except OSError:
            return None

    def snapshot(
        self, listing: Listing, is_whole: bool = False, earlier: Iterable[State | None] = ()
    ) -> dict[str, State]:
        """The state of all that is listed, with a copy of each file put in the store.

        What had no copy `earlier` gets none now, even if there is room, or it would seem changed.
        """
        left_out = {state.content for state in earlier if state and state.kind == "large"}
        if self._known is None:
            self._known = self.store.known_files()
        states, unread, large = {}, [], set(too_large(listing))
        for path, status in listing.items():
            mode = stat.S_IMODE(status.st_mode)
            if stat.S_ISREG(status.st_mode):
                stamp, digest = self._known.get(path, ("", ""))
                if left_out and uncopied(status).content in left_out:
                    states[path] = uncopied(status)
                elif stamp == _stamp(status):
                    states[path] = State("file", digest, mode, status.st_size)
                else:
                    states[path] = uncopied(status)
                    unread += [] if path in large else [path]
            elif stat.S_ISDIR(status.st_mode):
                states[path] = State("folder", "", mode)
            elif stat.S_ISLNK(status.st_mode):
                states[path] = State("link", os.readlink(self.prefix + path))
        gone = self._known.keys() - listing.keys() if is_whole else ()
        if unread or gone:
            known, self._known = self._known, None  # it is void if the transaction fails
            with self.store.open() as database:
                for path in gone:
                    self.store.forget(database, path)
                    del known[path]
                for path in unread:
                    stamp = _stamp(listing[path]) if _has_settled(listing[path]) else ""
                    if (data := self._read(path)) is not None:
                        known[path] = stamp, self.store.keep(database, path, stamp, data)
                        states[path] = State("file", known[path][1], states[path].mode, len(data))
                    elif not self.status(path):  # gone since it was listed
                        del states[path]
            self._known = known
        return states

    def _read(self, path: str) -> bytes | None:
        flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
        try:
            with open(self.prefix + path, "rb", opener=lambda p, f: os.open(p, f | flags)) as file:
                return file.read()
        except OSError:
            return None


def too_large(listing: Listing) -> list[str]:
    """The files that are not copied, the largest first."""
    sizes = {path: s.st_size for path, s in listing.items() if stat.S_ISREG(s.st_mode)}
    total, large = sum(sizes.values()), []
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if sizes[path] <= MAX_FILE_BYTES and total <= MAX_TOTAL_BYTES:
            break
        total -= sizes[path]
        large.append(path)
    return large


def uncopied(status: os.stat_result) -> State:
    """The state of a file that is not read. It stays the same when the file is renamed."""
    identity = f"{status.st_ino} {status.st_mtime_ns}"
    return State("large", identity, stat.S_IMODE(status.st_mode), status.st_size)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _has_settled(status: os.stat_result) -> bool:
    """A second change within one tick of the file system's clock would leave the same stamp."""
    tick = 50_000_000 if status.st_ctime_ns % 10_000_000 else 2_000_000_000
    return time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) > tick
