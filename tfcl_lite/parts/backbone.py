"""A pretrained network from `timm`, frozen, as a function from images to features."""

import difflib
import hashlib
import os
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tfcl_lite.parts.banded import full_precision
from tfcl_lite.parts.feature_cache import FeatureCache, cache_folder
from tfcl_lite.parts.part import Part

RECIPE = 1  # raise this when `Backbone.compute` changes, so that no cache is taken for its work


class Backbone(Part):
    """Call it on uint8 images, N×C×H×W, for their N×`width` features. Each is computed only once.

    The weights are not part of its state. Their `fingerprint` is, and is checked on loading.

    Args:
        name: A name in `timm`, "hf-hub:OWNER/NAME", or a folder in the hub's form.
        side: Images are resized to squares of this side, rounded to a transformer's whole patches.
        precision: "float32" or "bfloat16".
        device: Where the network runs, and where the features are put.
    """

    def __init__(
        self, name: str, side: int, precision: str = "float32", device: torch.device | str = "cpu"
    ) -> None:
        super().__init__()
        self._name, self._device = name, torch.device(device)
        self._dtype = getattr(torch, precision)
        network = load(name)
        config = network.pretrained_cfg
        self._colours = torch.tensor([config["mean"], config["std"]], device=device)  # 2×3
        digest = hashlib.sha256()
        for tensor in (self._colours.cpu(), *network.state_dict().values()):
            digest.update(tensor.contiguous().numpy().data)
        self.fingerprint = digest.hexdigest()[:16]
        # A transformer would ignore the edge that is left over after its last whole patch.
        patch = getattr(getattr(network, "patch_embed", None), "patch_size", 1)
        patch = int(torch.tensor(patch, device="cpu").max())
        self._fit(network, patch * max(1, round(side / patch)))
        self.algorithm_revision = int(self.side != side)

    def _fit(self, network: Any, side: int) -> None:
        """Make ready to see squares of this side."""
        self.side, name, device, config = side, self._name, self._device, network.pretrained_cfg
        try:
            if config.get("fixed_input_size"):  # only now, as resampling rounds by processor
                network = load(name, img_size=side)
            # Past nn.Module's own bookkeeping, so that nothing trains, counts or saves the weights.
            vars(self)["_network"] = network.to(device, self._dtype)
            self.width = self.compute(torch.zeros(1, 3, 1, 1, device=device)).shape[1]
        except torch.OutOfMemoryError:
            raise
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ValueError(
                f"The backbone {name} cannot take colour images with backbone_side={side} "
                f"({error}). It was made for {'×'.join(map(str, config['input_size']))}."
            ) from error
        precision = str(self._dtype).removeprefix("torch.")
        self._recipe = RECIPE, self.fingerprint, repr(network), side, precision
        self._cache = self._cache_for(device.type)

    def _cache_for(self, device: str) -> FeatureCache:
        key = hashlib.sha256(repr((*self._recipe, device)).encode()).hexdigest()[:16]
        return FeatureCache(cache_folder() / f"{key}.sqlite", self._dtype)

    def clear_cache(self) -> None:
        """Delete every feature that this network has left on disk, on whichever kind of device."""
        for device in ("cpu", "cuda", "mps"):
            self._cache_for(device).clear()

    def forward(self, images: Tensor) -> Tensor:
        if images.dtype != torch.uint8 or images.ndim != 4 or images.shape[1] not in (1, 3):
            raise ValueError(
                "A backbone takes uint8 images, N×C×H×W, with 1 or 3 channels, "
                f"not {images.dtype} shaped {'×'.join(map(str, images.shape))}"
            )
        if not len(images):
            return torch.zeros(0, self.width, device=self._device)
        return self._cache(self.compute, images).to(self._device, torch.float32)

    @torch.no_grad()
    def compute(self, images: Tensor) -> Tensor:
        """The features, without the cache."""
        network: Any = self._network
        mean, std = self._colours[:, :, None, None]
        x = images.to(self._device).float() / 255
        x = F.interpolate(x, size=self.side, mode="bicubic", antialias=True).clamp(0, 1)
        x = (x - mean) / std  # N×3×side×side: a grey image is repeated
        # A caller's liking for fewer bits must not reach the cache, which later runs will read.
        with torch.autocast(x.device.type, enabled=False), full_precision():
            tokens = network.forward_features(x.to(self._dtype))
            z = network.forward_head(tokens, pre_logits=True)
        if getattr(network, "global_pool", "") == "token" and hasattr(network, "num_prefix_tokens"):
            # That was a transformer's class token. The mean of its patch tokens comes free.
            z = torch.cat([z, tokens[:, network.num_prefix_tokens :].mean(dim=1)], dim=1)
        return z

    def set_extra_state(self, state: dict[str, Any]) -> None:
        if state["fingerprint"] != self.fingerprint:
            raise ValueError(
                f"This learner was taught with other weights than {self._name} has now "
                f"(fingerprint {state['fingerprint']}, now {self.fingerprint}). What it learnt "
                "holds only for those, so put them back."
            )
        if (side := state.get("side") or self.side) != self.side:  # it goes on as it began
            self._fit(load(self._name), side)


def load(name: str, **options: Any) -> Any:
    """The network with its weights, on the CPU and in evaluation mode."""
    import timm  # slow to import

    folder = Path(os.path.expanduser(name)).absolute()
    local = folder.is_dir()
    if not (local or name.startswith("hf-hub:") or timm.is_model_pretrained(name)):
        close = difflib.get_close_matches(name, timm.list_pretrained(), n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(
            f"Unknown backbone {name!r}: there is no folder {folder}, and timm has no weights of "
            f"that name.{guess} Give a folder, 'hf-hub:OWNER/NAME' or one of "
            "timm.list_pretrained()."
        )
    try:
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            source = f"local-dir:{folder}" if local else name
            return timm.create_model(source, pretrained=True, num_classes=0, **options).eval()
    except Exception as error:  # timm, the hub's client and safetensors each have their own
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        files = "the config.json and model.safetensors of a timm model"
        if options:  # it has already loaded without them
            raise ValueError(reason) from error
        if local:
            raise ValueError(
                f"Cannot load a backbone from {folder} ({reason}). The folder must hold {files}."
            ) from error
        raise OSError(
            f"Could not download the backbone {name} ({reason}). Try again with a connection to "
            f"huggingface.co, or put {files} in a folder and give --set backbone=FOLDER."
        ) from error
