"""A bug of our own in one step of an analysis costs that step and is reported. It never ends a run."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class OwnBug(RuntimeWarning):
    """The warning for a bug in shaderblame itself. The tests turn it into an error."""


@contextmanager
def contained(step: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:  # a very deep syntax tree is a limit, not a bug
        pass
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        warnings.warn(f"a bug in shaderblame cut {step} short: {error!r} at {place}", OwnBug, stacklevel=1)
