from shaderblame.suites.operators.kit import Estimate, Variant, elements

NAME = "Hypot"


def variants():
    for element in elements("float32 float16 float16_typed32"):
        yield Variant(f"Hypot_256_{element}", element, element)


def build(test):
    sizes = test.sizes()
    x, y = test.draw.values(test.element, sizes), test.draw.values(test.element, sizes)
    a, b = Estimate.of(x, test.element.loaded), Estimate.of(y, test.element.loaded)
    strides = test.input(x), test.input(y), test.output((a * a + b * b).sqrt())
    test.dispatch_each(sizes, *map(test.quads, strides))
