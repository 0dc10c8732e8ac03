"""Why a difference may be no fault of the accused compiler.

A reason is a function that takes a `Difference` and yields an `Excuse` for each thing that it finds, with the
outputs which that thing decides. To add one, write such a function and list it here.
"""

from collections.abc import Callable, Iterable

from shaderblame.oracle.difference import Difference, Excuse
from shaderblame.oracle.reasons import (
    baseline,
    bit_fields,
    intended,
    optimiser,
    order,
    rounding,
    slowness,
    undefined,
)

Reason = Callable[[Difference], Iterable[Excuse]]

REASONS: tuple[Reason, ...] = (
    slowness.long_run,
    undefined.uninitialised_variables,
    undefined.open_results,
    undefined.open_results_of_constants,
    undefined.unused_quotients,
    undefined.indices_out_of_range,
    undefined.intrinsics_outside_domain,
    order.order_of_evaluation,
    intended.conditional_code,
    intended.literals,
    intended.narrow_integers,
    bit_fields.promotion,
    bit_fields.flat_casts,
    intended.minimum_precision,
    order.overload_resolution,
    intended.spare_channels,
    rounding.rounding,
    baseline.unoptimised_build,
    intended.vulkan_layouts,
    optimiser.licences,
    baseline.other_target,
)
"""The most telling first, since the first that decides a wrong element is the one reported."""
AT_EVERY_STEP: tuple[Reason, ...] = (slowness.long_run, undefined.open_results, baseline.unoptimised_build)
"""These need just one more build. A reduction asks the others at its checkpoints."""
