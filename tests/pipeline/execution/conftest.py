import pytest
from ruamel.yaml import YAML


@pytest.fixture
def without_ray(study):
    """Call it, and the study's further fits run in the process of the train stage."""

    def switch():
        params = YAML(typ="safe").load(study.root / "params.yaml")
        study.configure(**params | {"ray": {"in_process": True}})

    return switch
