"""Reads and runs a target as it was at a git revision, with the modules and files that it used then.

The commit is written to a temporary folder. While the old target is read or run, that folder stands in for
the work tree: as the current folder, on `sys.path` and in `sys.modules`. If the old target got today's
version of some file all the same, a change in that file would go unseen, so that is an error.
"""

import contextlib
import dataclasses
import filecmp
import os
import sys
import tempfile
import types
from collections.abc import Iterator, Mapping
from pathlib import Path

from verifair.calling.imported import file_of
from verifair.compare.pair import Version
from verifair.files import hashes
from verifair.files.git import Commit
from verifair.files.opened import watching
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.program import Program
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError
from verifair.targets.frontends import model_frontends

_INSTALLED = {"site-packages", "dist-packages"}
_OWN_PACKAGES = ("verifair", "verifair_python", "verifair_models")


@contextlib.contextmanager
def at_revision(target: object, revision: str, deadline: Deadline) -> Iterator[Version]:
    """Provide the target as it was at the revision. Its files are removed at the end of the block."""
    if not isinstance(target, str | os.PathLike):
        hint = 'name it by its path, as in "rules.py:decide"'
        raise VerifairError("bad-option", "--since cannot find an earlier state of a live object", hint)
    file, function = _split(os.fspath(target))
    commit, place = _commit_and_place(revision, file)
    with tempfile.TemporaryDirectory(prefix="verifair-") as temporary:
        copy = Path(temporary).resolve() / commit.root.name  # the root may be a package, so it keeps its name
        try:
            copy.mkdir()
            pointers = commit.export(copy, deadline)
        except OSError as error:
            message = f"cannot write the files of {revision} to a temporary folder: {error.strerror}"
            raise VerifairError("unwritable-file", message, "set TMPDIR to a folder with more room") from None
        version = _EarlierVersion(target, revision, commit.root, copy, pointers)
        version.refuse_changed_packages(deadline)
        if place:
            version.target = version.path_of(_earlier_path(place, commit, copy, revision)) + function
        yield version
        version.refuse_opened_files()


def _split(target: str) -> tuple[str | None, str]:
    """Return the file that a target names, which need not exist today, and the rest. A module has no file."""
    file, colon, function = target.rpartition(":")
    if not colon or os.path.isfile(target) or not all(map(str.isidentifier, function.split("."))):
        file, colon, function = target, "", ""
    is_module = all(map(str.isidentifier, file.split("."))) and not os.path.lexists(file)
    is_module &= not (file.endswith((".py", ".pyw")) or any(each.accepts(file) for each in model_frontends()))
    return (None, "") if is_module else (file, colon + function)


def _commit_and_place(revision: str, file: str | None) -> tuple[Commit, Path | None]:
    """Return the commit, and the file's path in the work tree of its repository.

    A link on that path is left as it is, since it may have led elsewhere then. Only one that leads into the
    repository from outside is followed.
    """
    if file is None:
        return Commit.named(revision, Path.cwd()), None
    place, real = Path(os.path.abspath(file)), Path(file).absolute().parent.resolve() / Path(file).name
    for link in reversed(place.parents) if place.resolve() == real.resolve() else ():
        if link.is_symlink():
            inside = link.parent.resolve() / place.relative_to(link.parent)
            with contextlib.suppress(VerifairError):
                return Commit.named(revision, _nearest_real_folder(inside)), inside
    return Commit.named(revision, _nearest_real_folder(real)), real


def _nearest_real_folder(path: Path) -> Path:
    return next(folder for folder in path.parents if folder.is_dir() and folder.resolve() == folder)


def _earlier_path(place: Path, commit: Commit, copy: Path, revision: str) -> Path:
    """Return the exported file that is the one at this place, following a renaming that git has seen."""
    relative = place.relative_to(commit.root).as_posix()
    if (copy / relative).is_file():
        return copy / relative
    if earlier := commit.earlier_name(relative):
        return copy / earlier
    hint = (
        f"a new file has nothing to be compared with; if it had another name, give both,"
        f" as in `verifair compare OLD_NAME {place.name} --since {revision}`"
    )
    raise VerifairError("bad-revision", f"there was no {relative} at {revision}", hint)


class _EarlierVersion(Version):
    """A target in `copy`, which holds the files that the repository at `root` had at the revision.

    `pointers` are the files in it that only point to a content in Git LFS, which this clone lacks.
    """

    def __init__(self, target: object, revision: str, root: Path, copy: Path, pointers: set[Path]) -> None:
        super().__init__(target)
        self.label = f"{self.label} at {revision}"
        self._revision, self._root, self._copy, self._pointers = revision, root, copy, pointers
        self._folder = Path(self._moved(os.getcwd()))
        self._folder.mkdir(parents=True, exist_ok=True)
        self._own_modules: dict[str, types.ModuleType] = {}  # the revision's, kept between its runs
        self._todays: dict[str, bool] = {}  # for each module that was seen, whether it is the work tree's
        self._opened: set[str] | None = None  # for a black box, whose reads no frontend records

    def path_of(self, file: Path) -> str:
        """Return how to name an exported file, so that messages show it as they do today's."""
        return os.path.relpath(file, self._folder) if self._folder.is_relative_to(self._copy) else str(file)

    def _is_todays(self, path: str) -> bool:
        """Return whether a file is the work tree's, and not part of an environment that lies inside it."""
        real = Path(path).resolve()
        is_of_python = _INSTALLED & set(real.parts) or real.is_relative_to(Path(os.__file__).resolve().parent)
        return real.is_relative_to(self._root) and not is_of_python

    def _moved(self, path: str) -> str:
        """Return the place in the copy of a path of the work tree. Any other path stays."""
        return (
            str(self._copy / Path(path).resolve().relative_to(self._root)) if self._is_todays(path) else path
        )

    @contextlib.contextmanager
    def surroundings(self) -> Iterator[None]:
        """Put the copy in place of the work tree, and the revision's modules in place of today's."""
        with super().surroundings():
            for name in sys.modules.keys() - self._todays.keys():
                file = _file_of(sys.modules[name])
                self._todays[name] = bool(
                    file
                    and name.partition(".")[0] not in (*_OWN_PACKAGES, "__main__")
                    and self._is_todays(file)
                )
            hidden = {
                name: sys.modules.pop(name)
                for name, is_it in self._todays.items()
                if is_it and name in sys.modules
            }
            known, path = set(sys.modules), list(sys.path)
            sys.modules.update(self._own_modules)
            sys.path[:] = [entry if _holds_verifair(entry) else self._moved(entry) for entry in path]
            try:
                with contextlib.chdir(self._folder), watching(self._opened):
                    yield
            finally:
                sys.path[:] = path
                for name in sys.modules.keys() - known:
                    if Path(_file_of(sys.modules[name]) or os.sep).is_relative_to(self._copy):
                        self._own_modules[name] = sys.modules.pop(name)
                sys.modules.update(hidden)

    def load(self, context: LoadContext) -> Program:
        if context.black_box and self._opened is None:
            self._opened = set()
        with hashes.recording() as reads:
            try:
                program = super().load(context)
            except VerifairError as error:
                self._refuse_pointers(reads)
                error.message = f"at {self._revision}: {self._shown(error.message)}"
                error.span = error.span and error.span._replace(file=self._shown(error.span.file))
                raise
        self._refuse_pointers(reads)
        self._refuse_todays_files(reads)
        notes = (type(note)(note.code, self._shown(note), note.about) for note in program.assumptions)
        return dataclasses.replace(program, name=self._shown(program.name), assumptions=tuple(notes))

    def _shown(self, text: str) -> str:
        """Return a text with the work tree's path in place of the temporary one."""
        for copy, root in (
            (self._copy, self._root),
            (os.path.relpath(self._copy), os.path.relpath(self._root)),
        ):
            text = text.replace(str(copy), str(root))
        return text

    def _refuse_pointers(self, reads: Mapping[str, hashes.FileHash]) -> None:
        for path in self._pointers & {Path(each).resolve() for each in reads}:
            message = f"{path.relative_to(self._copy)} is in Git LFS, and this clone lacks that version"
            raise VerifairError("bad-revision", message, f"run `git lfs fetch origin {self._revision}`")

    def _refuse_todays_files(self, reads: Mapping[str, hashes.FileHash]) -> None:
        """Raise an error unless what was read is the revision's, or else belongs to no revision at all."""
        for path in filter(self._is_todays, reads):
            self._refuse_if_changed(path, reads[path].sha256)
        if not any(Path(path).resolve().is_relative_to(self._copy) for path in reads):
            message = f"{self.label} is not a file of the repository, so git has no earlier state of it"
            raise VerifairError("bad-revision", message, "name the file that the repository holds")

    def refuse_changed_packages(self, deadline: Deadline) -> None:
        """Raise an error if the commit holds installed packages that have changed, as vendored ones may.

        Installed packages are today's on both sides, so that change would go unseen.
        """
        folders = (Path(entry).resolve() for entry in sys.path if not self._is_todays(entry))
        for folder in (each for each in folders if each.is_relative_to(self._root)):
            for earlier in (self._copy / folder.relative_to(self._root)).rglob("*"):
                deadline.check()
                path = self._root / earlier.relative_to(self._copy)
                if earlier.is_file() and not (path.is_file() and filecmp.cmp(earlier, path, shallow=False)):
                    message = f"the installed file {os.path.relpath(path)} has changed since {self._revision}"
                    hint = "both sides would use today's; move the package out of site-packages"
                    raise VerifairError("bad-revision", message, hint)

    def refuse_opened_files(self) -> None:
        """Raise an error if a black box has opened, or tried to, a file of the work tree that has changed."""
        packages = (module for name, module in list(sys.modules.items()) if name in _OWN_PACKAGES)
        own_code = tuple(os.path.join(folder, "") for package in packages for folder in package.__path__)
        for path in filter(self._is_todays, sorted(self._opened or ())):
            if not path.startswith(own_code):
                self._refuse_if_changed(path, _hash_if_there(path))
        # Looking for a file opens nothing. So code that names the work tree may have missed any deleted one.
        own = (Path(path) for path in self._opened or () if Path(path).is_relative_to(self._copy))
        if any(_mentions(path, self._root) for path in own):
            for earlier in filter(Path.is_file, self._copy.rglob("*")):
                path = str(self._root / earlier.relative_to(self._copy))
                if earlier.suffix != ".pyc" and not os.path.lexists(path):
                    self._refuse_if_changed(path, None)

    def _refuse_if_changed(self, path: str, sha256: str | None) -> None:
        if _hash_if_there(self._moved(path)) != sha256:
            message = f"at {self._revision}, the target would read today's {os.path.relpath(path)}"
            hint = "reach it by a relative path; for a package, put the folder above it on PYTHONPATH"
            raise VerifairError("bad-revision", message, hint)


def _mentions(file: Path, folder: Path) -> bool:
    return file.is_file() and os.fsencode(folder) in file.read_bytes()


def _hash_if_there(path: str) -> str | None:
    return hashes.sha256_of(path) if os.path.isfile(path) else None


def _holds_verifair(folder: str) -> bool:
    """Return whether verifair is imported from the folder. The parts that it imports late must be today's."""
    return any(os.path.isfile(os.path.join(folder, name, "__init__.py")) for name in _OWN_PACKAGES)


def _file_of(module: object) -> str | None:
    file = file_of(module)
    return file if file and os.path.isabs(file) else None
