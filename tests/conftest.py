import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["DOSA_OFFLINE"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


def shared_folder(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs the real files of ../shared/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def real_datasets():
    return shared_folder("datasets")


@pytest.fixture(scope="session")
def real_formats():
    return shared_folder("formats")


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    """The folder of a tiny network with random weights."""
    timm = pytest.importorskip("timm", reason="needs the extra 'images'")
    import torch

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("network")
    model = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 32, 32)})
    timm.models.save_for_hf(model, folder, safe_serialization=True)
    return str(folder)
