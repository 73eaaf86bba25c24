import pytest

from fairtail.errors import BadInput, NotFound
from fairtail_service.storage import weights
from fairtail_service.storage.weights import WeightVector

ONE = WeightVector.of([("a", 1)])


def test_an_upload_can_be_replaced_and_deleted(store):
    store.write(weights.put_weights, "sale", ONE)
    change = store.write(weights.put_weights, "sale", WeightVector.of([("b/é", -0.5)]))
    assert change[1:] == ("weights", {"name": "sale"})
    assert store.read(weights.load_vector, "sale").for_items(["a", "b/é"]).tolist() == [0, -0.5]
    store.write(weights.delete_weights, "sale")
    assert store.read(weights.load_vector, "sale") is None
    with pytest.raises(NotFound):
        store.write(weights.delete_weights, "sale")


def test_a_long_vector_is_kept_whole_in_a_few_bytes_an_item(store):
    long = WeightVector.of((f"sku-{number}", number) for number in range(50_000))
    store.write(weights.put_weights, "margin", long)
    vector = store.read(weights.load_vector, "margin")
    assert vector.for_items(["sku-49999", "other", "sku-7"]).tolist() == [49_999, 0, 7]
    assert vector.table.nbytes < 25 * len(vector) == 25 * 50_000


def test_names_and_their_number_are_limited(store):
    for number in range(weights.MAX_UPLOADS):
        store.write(weights.put_weights, f"w{number}", ONE)
    store.write(weights.put_weights, "w0", ONE)
    for name, message in ("more", "Delete one"), ("value", "built in"), ("a b", "letters"):
        with pytest.raises(BadInput, match=message):
            store.write(weights.put_weights, name, ONE)
