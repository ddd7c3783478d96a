"""A model of `to_csv`, which is ignored as other writes to a file are. See `library.outputs`."""

from verifair.ir.values.symbolic import NONE, Value
from verifair.runtime.errors import unsupported
from verifair_python.library.files.constants import as_path, on_constants
from verifair_python.library.outputs import IgnoredOutputs, open_for_writing
from verifair_python.library.pandas.columns import Column
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.methods import OF_COLUMNS, OF_FRAMES, option
from verifair_python.objects.kinds import Ignored, held
from verifair_python.objects.run import Run


@OF_FRAMES.method("to_csv")
@OF_COLUMNS.method("to_csv")
def _to_csv(
    run: Run,
    table: Frame | Column,
    /,
    path_or_buf: Value,
    *,
    mode: Value | None = None,
    header: Value = NONE,
    index: Value = NONE,
    sep: Value = NONE,
    encoding: Value = NONE,
) -> Value:
    def opened(real: object) -> Value:
        if "://" in (path := as_path(real)) or path.startswith("~"):
            raise unsupported("`to_csv` to anything but a local path")
        return open_for_writing(run, path)

    option(mode, "w", "a")
    run.state(IgnoredOutputs).filters.append(table.index.kept)
    is_open = held(path_or_buf, Ignored) is not None
    run.call(path_or_buf if is_open else on_constants(run, "to_csv", opened, [path_or_buf], {}), [])
    return NONE
