"""A pipeline's samplers, and the sizes of its textures."""

from typing import Any

from shaderblame.formats.offload.errors import unsupported
from shaderblame.formats.offload.nodes import YamlNode
from shaderblame.model import Extent, Kind, Sampler
from shaderblame.model.resources import CUBE_FACES, DEPTH_TESTS, Address

FILTERS = ("Nearest", "Linear")
COUNTS = ("ArraySlices", "MipLevels", "SampleCount")
LONGEST_SIDE, MOST_LAYERS, MOST_SAMPLES = 16384, 2048, 32


def read_extent(node: YamlNode) -> Extent:
    with node.fields() as fields:
        width, height, depth = (fields[key].integer() for key in ("Width", "Height", "Depth"))
        extent = Extent(width, height, depth, *(fields.get(key, "1").integer() for key in COUNTS))
    if not 1 <= extent.mips <= max(*extent[:3], 1).bit_length():
        raise node.error(f"a texture of this size cannot have {extent.mips} mip levels")
    if not 1 <= extent.layers <= MOST_LAYERS:
        raise node.error(f"ArraySlices must be from 1 to {MOST_LAYERS}")
    if not 1 <= extent.samples <= MOST_SAMPLES:
        raise node.error(f"SampleCount must be from 1 to {MOST_SAMPLES}")
    return extent


def extent_tree(extent: Extent) -> dict[str, Any]:
    counts = {"MipLevels": extent.mips, "ArraySlices": extent.layers, "SampleCount": extent.samples}
    sizes = {"Height": extent.height, "Width": extent.width, "Depth": extent.depth}
    return sizes | {key: count for key, count in counts.items() if count != 1}


def check_texture(node: YamlNode, name: str, kind: Kind, extent: Extent) -> None:
    if not all(extent) or max(extent[:3]) > LONGEST_SIDE:
        raise node.error(f"the texture {name} needs OutputProps with sizes from 1 to {LONGEST_SIDE}")
    faces = CUBE_FACES if kind.cube else 1
    if (
        max(extent[kind.axes : 3], default=1) > 1
        or (extent.layers > faces and not kind.layered)
        or (extent.mips if kind.multisampled else extent.samples) > 1
    ):
        raise node.error(f"the OutputProps of {name} have more dimensions than a {kind}")
    if kind.cube and (extent.width != extent.height or extent.layers % faces):
        raise node.error(f"the cube texture {name} needs square faces, and {faces} ArraySlices for each cube")


def read_sampler(node: YamlNode) -> tuple[str, Sampler]:
    with node.fields() as fields:
        least, most, mip = (
            fields.get(key, default).choice(FILTERS) == "Linear"
            for key, default in (("MinFilter", "Linear"), ("MagFilter", "Linear"), ("MipFilter", "Nearest"))
        )
        address = Address(fields.get("Address", Address.CLAMP).choice(list(Address)))
        low, high, bias = (
            fields.get(*key).real() for key in (("MinLOD", "0"), ("MaxLOD", "1000"), ("MipLODBias", "0"))
        )
        compares = fields.get("Kind", "Sampler").choice(("Sampler", "SamplerComparison")) != "Sampler"
        test = fields.get("ComparisonOp", "Never").choice(DEPTH_TESTS)
        return fields["Name"].text(), Sampler(
            least, most, mip, (address,) * 3, low, high, bias, test if compares else None
        )


def sampler_tree(name: str, sampler: Sampler) -> dict[str, Any]:
    plain = Sampler()
    if len(set(sampler.address)) > 1 or (
        Address.BORDER in sampler.address and sampler.border != plain.border
    ):
        raise unsupported("a pipeline's sampler has one address mode, and a border of zeros")
    if sampler.reduction:
        raise unsupported("a pipeline's sampler cannot take the minimum or maximum")
    return {
        "Name": name,
        "Kind": sampler.depth_test and "SamplerComparison",
        "MinFilter": FILTERS[sampler.linear_min],
        "MagFilter": FILTERS[sampler.linear_mag],
        "MipFilter": "Linear" if sampler.linear_mip else None,
        "Address": sampler.address[0],
        "MinLOD": sampler.min_lod or None,
        "MaxLOD": sampler.max_lod if sampler.max_lod < plain.max_lod else None,
        "MipLODBias": sampler.lod_bias or None,
        "ComparisonOp": sampler.depth_test,
    }
