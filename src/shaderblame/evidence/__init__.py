"""The table of evidence: the experiments on one test, each run once and on demand.

An experiment is a build, a rewrite of the source and a set of inputs. Its result is a cell, which holds
the outputs and can describe itself in one sentence. Blame, grouping and the issue all read these cells.

    table = setup.table(failure)
    cell = table[Experiment(Build(dxc, reference, ("-Od",)))]
    cell.passes, str(cell)  # True, "dxc -Od on reference gives the expected values."
"""

from shaderblame.evidence.experiments import Build, Cell, Experiment, Inputs, Rewrite
from shaderblame.evidence.table import Store, Table

__all__ = ["Build", "Cell", "Experiment", "Inputs", "Rewrite", "Store", "Table"]
