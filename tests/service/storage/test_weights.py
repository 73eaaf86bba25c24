import pytest

from fairtail.errors import BadInput, NotFound
from fairtail_service.storage import weights


def test_an_upload_can_be_replaced_and_deleted(store):
    store.write(weights.put_weights, "sale", {"a": 1})
    change = store.write(weights.put_weights, "sale", {"b/é": -0.5})
    assert change[1:] == ("weights", {"name": "sale"})
    assert store.read(weights.load_weights) == {"sale": {"b/é": -0.5}}
    store.write(weights.delete_weights, "sale")
    assert store.read(weights.load_weights) == {}
    with pytest.raises(NotFound):
        store.write(weights.delete_weights, "sale")


def test_names_and_their_number_are_limited(store):
    for number in range(weights.MAX_UPLOADS):
        store.write(weights.put_weights, f"w{number}", {})
    store.write(weights.put_weights, "w0", {"a": 1})
    for name, message in ("more", "Delete one"), ("value", "built in"), ("a b", "letters"):
        with pytest.raises(BadInput, match=message):
            store.write(weights.put_weights, name, {})
