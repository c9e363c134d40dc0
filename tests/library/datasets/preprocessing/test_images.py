"""Pictures, through a tiny network with random weights that needs no download."""

import shutil
import sys

import numpy as np
import pytest

from dosa import DOSAPlusClassifier, InputError, load_model, save_model
from dosa.datasets import read
from dosa.datasets.options import IMAGE_MODEL, input_files
from dosa.datasets.preprocessing import image_cache, images
from dosa.datasets.reading import picture_files

Image = pytest.importorskip("PIL.Image", reason="needs the extra 'images'")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(image_cache, "user_cache_path", lambda *_, **__: tmp_path)


@pytest.fixture
def table(tmp_path, write):
    (tmp_path / "pictures").mkdir()
    for n in range(20):
        Image.new("RGB", (40, 30), (200 * (n % 2), n, 90)).save(tmp_path / f"pictures/{n:02}.png")
    return write("file,red\n" + "".join(f"pictures/{n:02}.png,{n % 2}\n" for n in range(20)))


def test_features_are_those_of_timms_own_recipe(image_model, tmp_path):
    import timm
    import torch

    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8))
    picture.save(tmp_path / "a.png")
    model = timm.create_model(f"local-dir:{image_model}", pretrained=True, num_classes=0).eval()
    config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1, "crop_mode": "squash"}
    with torch.no_grad():
        expected = model(timm.data.create_transform(**config)(picture)[None]).numpy()
    np.testing.assert_allclose(images.embed([tmp_path / "a.png"], image_model), expected, atol=1e-5)


def test_a_saved_model_takes_paths(image_model, table, tmp_path):
    data = read(table, labels="red", images="file", image_model=image_model)
    model = DOSAPlusClassifier(random_state=0).fit(data.X_train, data.Y_train)
    save_model(model, tmp_path / "m.dosa", preprocessor=data.preprocessor)
    model = load_model(tmp_path / "m.dosa")
    X = model.preprocessor_.transform(
        {"file": ["07", "08.png"]}, image_folder=tmp_path / "pictures"
    )
    assert model.predict(X).ravel().tolist() == [1, 0]


def test_other_weights_in_the_models_folder_are_noticed(image_model, table, tmp_path):
    folder = shutil.copytree(image_model, tmp_path / "copy")
    fitted = read(table, labels="red", images="file", image_model=str(folder)).preprocessor
    (folder / "model.safetensors").write_bytes(b"other")
    with pytest.raises(InputError, match="has changed since the fit"):
        fitted.transform(table)


def test_each_picture_is_embedded_once(image_model, table, tmp_path, monkeypatch):
    opened, read_pixels = [], images._read_pixels
    monkeypatch.setattr(images, "_read_pixels", lambda p, c: opened.append(p) or read_pixels(p, c))
    options = {"labels": "red", "images": "file", "image_model": image_model, "test_size": 0}
    first = read(table, **options)
    assert sorted(opened) == picture_files(table, images="file")
    assert len(input_files(table, **options)) == 3  # the table, the network's weights and settings
    Image.new("RGB", (9, 9), "white").save(edited := tmp_path / "pictures/03.png")
    second = read(table, **options)
    assert opened[20:] == [edited]
    assert np.flatnonzero((first.X_train != second.X_train).any(axis=1)).tolist() == [3]


def test_a_picture_is_the_same_however_it_is_stored(image_model, tmp_path):
    grey = np.random.default_rng(0).integers(0, 255, (32, 24), np.uint8)
    grey[:8] = 255
    turned, plain = Image.Exif(), Image.fromarray(grey)
    turned[0x0112] = 6
    plain.convert("RGB").save(tmp_path / "rgb.png")
    plain.convert("P").save(tmp_path / "palette.gif")
    plain.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    clear = np.where(grey[..., None] == 255, 0, np.dstack([grey, np.full_like(grey, 255)]))
    Image.fromarray(clear).save(tmp_path / "clear.png")
    first, *others = images.embed(sorted(tmp_path.glob("*.[pg]??")), image_model)
    np.testing.assert_allclose(others, [first] * 4, atol=1e-5)


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("gone.png", r"line 22: there is no picture '.*gone\.png'.*--image-folder"),
        ("", "line 22: the column 'file' names no picture"),
        ("data.csv", r"data\.csv is damaged or is not a picture"),
        ("cut.png", r"cut\.png is damaged or is not a picture"),
    ],
)
def test_a_missing_or_broken_picture_is_named(image_model, table, write, cell, reason):
    write((table.parent / "pictures/01.png").read_bytes()[:60], "cut.png")
    with pytest.raises(InputError, match=reason):
        read(
            write(f"{table.read_text()}{cell},1\n"), labels="red", images=1, image_model=image_model
        )


def test_a_model_that_cannot_be_had(image_model, table, monkeypatch):
    with pytest.raises(InputError, match="Cannot load the image model 'resnut18'"):
        read(table, labels="red", images="file", image_model="resnut18")
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"dosa-snn\[images\]"):
        read(table, labels="red", images="file", image_model="resnut18")


@pytest.mark.slow
def test_the_default_network_tells_a_temple_from_a_flower(tmp_path):
    from sklearn.datasets import load_sample_images

    for n, pixels in enumerate(load_sample_images().images):
        Image.fromarray(pixels).save(tmp_path / f"{n}.png")
        Image.fromarray(pixels[40:, :40:-1]).convert("L").save(tmp_path / f"{n}-grey.png")
    try:
        vectors = images.embed(sorted(tmp_path.glob("*.png")), IMAGE_MODEL)
    except InputError as error:
        pytest.skip(str(error))
    assert np.argsort(np.corrcoef(vectors))[:, -2].tolist() == [1, 0, 3, 2]


def test_scans_that_use_12_of_their_16_bits_are_not_black(image_model, tmp_path, write):
    grey = np.random.default_rng(0).integers(64, 80, (4, 32, 32), np.uint8)
    grey[:, 0] = 200
    for n, pixels in enumerate(grey):
        Image.fromarray(pixels).save(tmp_path / f"plain{n}.png")
        Image.fromarray(pixels.astype(np.uint16) * 16).save(tmp_path / f"scan{n}.png")
    table = write("file,ill\n" + "".join(f"scan{n}.png,{n % 2}\n" for n in range(4)))
    data = read(table, labels="ill", images="file", image_model=image_model, test_size=0)
    expected = images.embed(sorted(tmp_path.glob("plain*.png")), image_model)
    np.testing.assert_allclose(data.X_train, expected, atol=1e-5)
    assert set(data.feature_kinds) == {"number"}
    Image.fromarray(grey[0].astype(np.uint16) * 256).save(tmp_path / "bright.png")
    with pytest.warns(UserWarning, match="bright.png uses more than the 12 bits"):
        data.preprocessor.transform({"file": ["bright.png"]}, image_folder=tmp_path)
    del data.preprocessor.pictures["file"]["bits"]  # as earlier releases saved it
    kept = data.preprocessor.transform({"file": ["bright.png"]}, image_folder=tmp_path)
    np.testing.assert_allclose(kept, expected[:1], atol=1e-5)


def test_a_cache_folder_that_cannot_be_made(image_model, table, monkeypatch):
    monkeypatch.setattr(image_cache, "user_cache_path", lambda _: table / "dosa")
    with pytest.raises(InputError, match=r"Cannot make the cache folder .*XDG_CACHE_HOME"):
        read(table, labels="red", images="file", image_model=image_model)
