"""The made-up stock of a home and garden shop."""

import itertools
from typing import NamedTuple

import numpy as np

from fairtail.data.catalogue import Item

# Each product with its usual price.
CATEGORIES = {
    "Kitchen": {"Chef's Knife": 58, "Skillet": 44, "Mixing Bowl": 19, "Pepper Mill": 27},
    "Coffee & Tea": {"Kettle": 49, "Teapot": 32, "Coffee Grinder": 69, "Mug": 12},
    "Dining": {"Dinner Plate": 14, "Carafe": 24, "Serving Board": 29, "Napkin Set": 18},
    "Bedroom": {"Duvet Cover": 79, "Throw": 54, "Pillowcase": 17, "Alarm Clock": 26},
    "Bathroom": {"Bath Towel": 22, "Soap Dish": 9, "Bath Mat": 25, "Mirror": 64},
    "Lighting": {"Desk Lamp": 59, "Pendant": 95, "Lantern": 34, "Candle Holder": 15},
    "Garden": {"Planter": 23, "Watering Can": 28, "Secateurs": 21, "Bird Feeder": 19},
    "Desk": {"Notebook": 11, "Fountain Pen": 38, "Letter Tray": 20, "Bookend": 24},
    "Living Room": {"Cushion": 27, "Vase": 31, "Side Table": 119, "Rug": 149},
    "Outdoors": {"Picnic Blanket": 42, "Flask": 26, "Hammock": 74, "Camp Stool": 33},
}
RANGES = ("Alder", "Harbour", "Fjord", "Atelier", "Meadow", "Foundry", "Kyoto", "Sienna")
COLOURS = ("Sage", "Ochre", "Slate", "Ivory")


class Product(NamedTuple):
    item: Item
    category: int
    range: int


def make_products(count: int, rng: np.random.Generator) -> list[Product]:
    """A random choice from the 1,280 that the names allow."""
    markups = rng.uniform(0.7, 1.6, len(RANGES))
    every = [
        Product(
            Item(f"{name} {noun}, {colour}", (category,), round(price * markups[line]) - 0.05),
            shelf,
            line,
        )
        for shelf, (category, prices) in enumerate(CATEGORIES.items())
        for (noun, price), (line, name), colour in itertools.product(
            prices.items(), enumerate(RANGES), COLOURS
        )
    ]
    return [every[index] for index in rng.choice(len(every), count, replace=False)]
