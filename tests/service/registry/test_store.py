import shutil

import fsspec
import numpy as np
import pytest

from fairtail.errors import BadInput, DamagedModel, NotFound
from fairtail_service.errors import Conflict, NoLiveModel, Unavailable
from fairtail_service.storage import changes
from tests.support.registry import FAST


def train_versions(site, count):
    for seed in range(count):
        assert site.train(FAST | {"seed": seed}).promoted


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


def alter(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_with_no_model_the_error_says_how_to_get_one(site):
    with pytest.raises(NoLiveModel, match="fairtail train"):
        site.registry.load_last_good()
    with pytest.raises(NotFound, match="no model version 1"):
        site.registry.promote(1)
    with pytest.raises(NotFound):
        site.registry.promote(10**30)


def test_promoting_an_older_version_is_a_rollback_too(site):
    train_versions(site, 3)
    site.registry.promote(2)
    assert site.registry.rollback() == 1


def test_each_rollback_goes_further_back_and_tells_the_workers(site):
    train_versions(site, 3)
    before = site.read(changes.latest_revision)

    assert [site.registry.rollback(), site.registry.rollback()] == [2, 1]
    with pytest.raises(Conflict, match="no earlier live version"):
        site.registry.rollback()
    site.registry.promote(3)

    told = [(change.kind, change.payload["version"]) for change in site.read(changes.since, before)]
    assert told == [("promotion", 2), ("promotion", 1), ("promotion", 3)]
    assert site.registry.rollback() == 1


def test_the_same_data_and_seed_give_the_same_file(open_site):
    site = open_site()
    site.train(reset=True), site.train(reset=True), site.train(FAST | {"seed": 1}, reset=True)
    first, second, reseeded = (site.versions()[number].checksum for number in (1, 2, 3))
    assert first == second != reseeded


@pytest.mark.parametrize("damage", [truncate, alter, lambda path: path.unlink()])
def test_a_damaged_file_is_neither_promoted_nor_loaded(open_site, damage):
    site = open_site()
    train_versions(site, 2)
    damage(site.file_of(1))

    for action in (site.registry.promote, site.registry.load, lambda _: site.registry.rollback()):
        with pytest.raises(DamagedModel, match=r"version 1 .*(checksum|missing)"):
            action(1)
    assert site.live() == 2


def test_a_damaged_live_file_gives_way_to_the_last_good_one(open_site):
    site = open_site()
    train_versions(site, 2)
    alter(site.file_of(2))
    assert site.registry.load_last_good()[0] == 1

    alter(site.file_of(1))
    shutil.rmtree(site.home / "cache")
    with pytest.raises(DamagedModel, match="version 2"):
        site.registry.load_last_good()


def test_a_loaded_model_is_out_of_reach_of_the_store(open_site):
    site = open_site()
    site.train()
    model = site.registry.load(1)
    vectors = model.embeddings.items.copy()
    site.file_of(1).write_bytes(b"")
    assert np.array_equal(model.embeddings.items, vectors)


def test_a_damaged_local_copy_is_fetched_again(open_site):
    site = open_site()
    site.train()
    vectors = site.registry.load(1).embeddings.items.copy()
    truncate(site.home / "cache" / site.versions()[1].checksum)
    assert np.array_equal(site.registry.load(1).embeddings.items, vectors)


def test_pruning_keeps_the_newest_and_never_the_live_one_or_the_one_before(open_site, database_url):
    site = open_site(database_url=database_url, keep_models=2)
    for seed in range(3):
        site.registry.load(site.train(FAST | {"seed": seed}).model_version)
    for _ in range(3):
        assert not site.train({"model": "random"}).promoted

    kept = site.versions()
    assert sorted(kept) == [2, 3, 5, 6]
    assert not site.stray_files()
    copies = {path.name for path in (site.home / "cache").iterdir()} - {"lock"}
    assert copies == {kept[2].checksum, kept[3].checksum}


def test_files_of_another_installation_are_left_alone(open_site, tmp_path):
    shared = {"artifact_url": str(tmp_path / "shared"), "keep_models": 2}
    ours, theirs = open_site(tmp_path / "a", **shared), open_site(tmp_path / "b", **shared)
    theirs.train()
    train_versions(ours, 3)
    assert len(list((tmp_path / "shared").iterdir())) == 3
    theirs.registry.promote(1)


def test_models_on_s3_reach_another_host(open_site, s3_bucket, postgres_url, tmp_path):
    shared = {"database_url": postgres_url, "artifact_url": f"{s3_bucket}/models", "keep_models": 2}
    trainer, replica = open_site(tmp_path / "a", **shared), open_site(tmp_path / "b", **shared)
    train_versions(trainer, 3)

    number, model = replica.registry.load_last_good()
    assert (number, len(model.item_ids)) == (3, 100)
    files = fsspec.filesystem("s3", use_listings_cache=False)
    assert len(files.ls(f"{s3_bucket}/models")) == 2
    files.pipe_file(f"{s3_bucket}/models/{trainer.versions()[2].artifact}", b"altered")
    with pytest.raises(DamagedModel, match="checksum"):
        replica.registry.promote(2)


def test_a_missing_bucket_shows_before_training(open_site, s3_bucket):
    stages = []
    with pytest.raises(Unavailable, match="artifact_url"):
        open_site(artifact_url=f"{s3_bucket}-absent").train(progress=lambda s, _: stages.append(s))
    assert stages == ["loading events"]


def test_an_unknown_kind_of_url_is_refused_without_quoting_it(open_site):
    with pytest.raises(BadInput, match="artifact_url") as refusal:
        open_site(artifact_url="nothing://me:hunter2@place").train()
    assert "hunter2" not in str(refusal.value)
