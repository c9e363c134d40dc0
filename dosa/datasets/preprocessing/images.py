"""Pictures as the pooled features of a frozen, pretrained network from timm."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dosa._utils.errors import InputError
from dosa.datasets.preprocessing.image_cache import digest_of, identity_of, open_cache

_BATCH_PICTURES = 16
_NEEDS_EXTRA = "Pictures need an extra: pip install 'dosa-snn[images]'."


def describe_network(paths: Sequence[Path], rows: np.ndarray, model: str) -> dict[str, Any]:
    """What a preprocessor keeps of the network, and of the pictures of the training `rows`.

    The network learns nothing, so all pictures are embedded now, under one progress bar.
    """
    model = str(Path(model).resolve()) if Path(model).is_dir() else model
    bits = _bits_in_use([paths[row] for row in rows])
    width = embed(paths, model, bits).shape[1]
    return {"model": model, "identity": identity_of(model), "width": width, "bits": bits}


def _bits_in_use(paths: Sequence[Path]) -> int:
    """Scans often fill only 10, 12 or 14 of a file's 16 bits."""
    brightest = 0
    for path in paths:
        with _opened(path) as picture:
            if picture.mode.startswith("I;16"):
                brightest = max(brightest, int(np.max(picture)))
        if brightest >= 2**14:
            break
    return next((bits for bits in (8, 10, 12, 14) if 0 < brightest < 2**bits), 16)


def embed_again(paths: Sequence[Path], network: dict[str, Any]) -> np.ndarray:
    """`embed`, with the very network that `describe_network` saw."""
    if identity_of(network["model"]) != network["identity"]:
        raise InputError(
            f"The image model in {network['model']} is gone, or has changed since the fit. "
            "Put it back, or fit anew."
        )
    return embed(paths, network["model"], network.get("bits", 16)).reshape(-1, network["width"])


def embed(paths: Sequence[Path], model: str, bits: int = 16) -> np.ndarray:
    """The features of each picture. The network is loaded only if the cache lacks one.

    Parameters
    ----------
    paths : files that exist
    model : a name that timm knows, "owner/name" on the Hugging Face Hub, or a folder
    bits : how many a 16-bit picture uses

    Returns
    -------
    float32 array of shape (pictures, features)
    """
    digests = [digest_of(path) + f"/{bits}" * (bits < 16) for path in paths]
    with open_cache(model) as cache:
        features = cache.read(digests)
        new = {d: path for d, path in zip(digests, paths, strict=True) if d not in features}
        unfilled = iter(new)
        for vectors in _run_network(list(new.values()), model, bits) if new else ():
            batch = dict(zip(islice(unfilled, len(vectors)), vectors, strict=True))
            cache.write(batch)
            features |= batch
    return np.array([features[digest] for digest in digests], np.float32)


def _run_network(paths: list[Path], model: str, bits: int) -> Iterator[np.ndarray]:
    network, config, device = _load_network(model)
    import torch

    config = config | {"bits": bits}
    mean, std = (torch.tensor(config[name], device=device) for name in ("mean", "std"))
    bar = tqdm(desc="Embedding", total=len(paths), unit="picture", leave=False, disable=None)
    with bar, ThreadPoolExecutor() as pool:
        for start in range(0, len(paths), _BATCH_PICTURES):
            batch = paths[start : start + _BATCH_PICTURES]
            pixels = np.stack(list(pool.map(lambda path: _read_pixels(path, config), batch)))
            with torch.inference_mode():
                inputs = (torch.from_numpy(pixels).to(device) / 255 - mean) / std
                vectors = network(inputs.permute(0, 3, 1, 2)).float().cpu().numpy()
            yield vectors
            bar.update(len(batch))


def _load_network(model: str) -> tuple[Any, dict[str, Any], str]:
    try:
        import timm
    except ImportError:
        raise InputError(_NEEDS_EXTRA) from None
    import torch

    scheme = "local-dir:" if Path(model).is_dir() else "hf-hub:" if "/" in model else ""
    try:
        network = timm.create_model(scheme + model, pretrained=True, num_classes=0)
    except Exception as error:  # timm and the Hub's client raise a dozen kinds
        raise InputError(
            f"Cannot load the image model {model!r} ({' '.join(str(error).split())[:300]}). Check "
            "its name and the connection, or give --image-model a folder that holds the model."
        ) from None
    device = _fastest_device()
    network = network.eval().to(device).to(memory_format=torch.channels_last)
    return network, timm.data.resolve_model_data_config(network), device


def _fastest_device() -> str:
    import torch

    if not torch.cuda.is_available():
        return "cpu"
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError:  # a card that is too old for this torch
        warnings.warn("The GPU does not work with this torch; using the CPU.", stacklevel=2)
        return "cpu"
    return "cuda"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from PIL import Image
    except ImportError:
        raise InputError(_NEEDS_EXTRA) from None
    try:
        with Image.open(path) as file:
            yield file
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} is damaged or is not a picture ({error}). Replace it, or delete its row."
        ) from None


def _read_pixels(path: Path, config: dict[str, Any]) -> np.ndarray:
    """Upright RGB of shape (height, width, 3). It is not cropped: a label may lie at the edge."""
    from PIL import Image, ImageOps

    _, height, width = config["input_size"]
    with _opened(path) as file:
        file.draft("RGB", (2 * width, 2 * height))  # a large JPEG decodes faster this way
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I;16"):  # converting would clip all above 255 to white
        levels = np.asarray(picture) >> (config["bits"] - 8)
        if levels.max() > 255:
            warnings.warn(
                f"{path} uses more than the {config['bits']} bits of the training pictures. "
                "What is brighter counts as white.",
                stacklevel=2,
            )
        picture = Image.fromarray(levels.clip(max=255).astype(np.uint8))
    elif picture.mode in ("I", "F"):
        raise InputError(f"{path} has 32-bit pixels, of no fixed range. Save it with 8 or 16 bits.")
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    resampling = Image.Resampling[config["interpolation"].upper()]
    return np.asarray(picture.convert("RGB").resize((width, height), resampling))
