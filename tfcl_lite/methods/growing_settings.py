"""The settings that TFDSViT and SEDEM share, and the parts that they can name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tfcl_lite.methods.backbone_settings import BACKBONE_NAMES, WithBackboneLDA
from tfcl_lite.methods.patch_settings import WithPatches
from tfcl_lite.methods.settings import added, choice, number
from tfcl_lite.parts import MEMORIES, ExpansionRule, Memory, Selector
from tfcl_lite.parts.expansion import (
    Agreement,
    AgreementAsListed,
    Energy,
    NewLabel,
    Periodic,
    RelativeEnergy,
)
from tfcl_lite.parts.patch_selector import PatchSelector
from tfcl_lite.parts.patches import SETTING_NAMES
from tfcl_lite.parts.pretrained_selector import PretrainedSelector
from tfcl_lite.parts.selectors import FeatureVAEs, PixelAutoencoders, PixelVAEs, TrunkVAEs
from tfcl_lite.parts.surprise import Drift, Surprise

RULES: dict[str, Callable[["GrowingSettings"], ExpansionRule]] = {
    "energy": lambda settings: Energy(settings.gamma),
    "relative-energy": lambda settings: RelativeEnergy(settings.ratio),
    "agreement": lambda settings: Agreement(settings.beta),
    "agreement-as-listed": lambda settings: AgreementAsListed(settings.beta),
    "surprise": lambda settings: Surprise(settings.evidence),
    "drift": lambda settings: Drift(settings.evidence),
    "never": lambda settings: ExpansionRule(),
    "periodic": lambda settings: Periodic(settings.period),
    "new-label": lambda settings: NewLabel(),
}
SELECTORS: dict[str, type[Selector]] = {
    "autoencoder": PixelAutoencoders,
    "pixel-vae": PixelVAEs,
    "feature-vae": FeatureVAEs,
    "trunk-vae": TrunkVAEs,
    "patches": PatchSelector,
    "pretrained": PretrainedSelector,
}


@dataclass(frozen=True)
class GrowingSettings(WithBackboneLDA, WithPatches):
    # The parts.
    memory: str | Memory = choice("fifo", MEMORIES, own=Memory)
    expansion: str | ExpansionRule = choice("energy", RULES, own=ExpansionRule)
    selector: str | Selector = choice("autoencoder", SELECTORS, own=Selector)
    transfer: bool = True  # KTA or DEKMM
    buffer_size: int = number(2000, 1)
    # When to grow. Each threshold belongs to one rule.
    gamma: float = number(30.0)
    ratio: float = added(number(1.0))
    beta: float = number(0.15, 0, 1)
    evidence: float = number(18.0, 1)
    period: int = number(1000, 1)  # images
    check_every: int = number(1, 1)  # batches between the papers' tests
    max_experts: int = number(32, 1)  # counts submodels in TFDSViT
    # The training budget.
    budget: str = choice("default", ("default", "plain", "slider", "authors"))
    train_every: int = number(1, 1)  # batches between rounds of training
    updates: int = number(1, 1)  # of the classifier, per round
    selector_updates: int = number(1, 1)
    minibatch: int = number(64, 1)
    learning_rate: float = number(1e-3)
    selector_learning_rate: float = number(1e-3)
    augment: bool = False
    # A last round of training, on the buffer that an expert is frozen with.
    final_updates: int = added(number(0))
    final_selector_updates: int = added(number(0))  # from new weights
    mirror: bool = added(field(default=False))  # its autoencoder sees mirror images too
    # The selector's size, and how far the patch selector lets the chosen expert sway the label.
    selector_hidden: int = number(200)  # 0 makes the autoencoders linear, and solves them
    selector_latent: int = number(50, 1)
    decoder_variance: float = added(number(0.5, 1e-6))  # of a VAE
    expert_weight: float = number(1.0, 0, 1)
    # Speed.
    cache_megabytes: float = number(300.0)  # for frozen features in the buffer
    precision: str = choice("float32", ("float32", "bfloat16", "fastest"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.expansion == "relative-energy" and self.selector_hidden:
            raise ValueError("expansion='relative-energy' needs selector_hidden=0")

    def idle(self) -> Iterator[tuple[str, str]]:
        """Each setting that these parts never read, with the reason."""
        if not self.named_parts:
            return  # a reader's own may read anything
        patches, rule = self.selector in ("patches", "pretrained"), self.expansion
        selector, expansion = f"selector={self.selector!r}", f"expansion={rule!r}"
        training = ["selector_updates", "selector_learning_rate", "final_selector_updates"]
        autoencoder = [*training, "selector_hidden", "selector_latent", "mirror"]
        once_trained = self.selector_hidden and not self.final_selector_updates
        unscheduled = ("surprise", "drift", "never", "periodic", "new-label")
        for unread, names, reason in (
            (not patches, ["expert_weight"], selector),
            (self.selector != "patches", [*SETTING_NAMES.values()], selector),
            (self.selector != "pretrained", [*BACKBONE_NAMES], selector),
            (patches and "energy" not in str(rule), autoencoder, f"{selector} and {expansion}"),
            ("vae" not in str(self.selector), ["decoder_variance"], selector),
            (not self.selector_hidden, training, "selector_hidden=0"),
            (once_trained, ["mirror"], "final_selector_updates=0 and a trained autoencoder"),
            (rule in unscheduled, ["check_every"], expansion),
            (not self.transfer, ["cache_megabytes", "temperature"], "transfer=False"),
            (self.augment, ["cache_megabytes"], "augment=True"),
        ):
            yield from ((name, reason) for name in names if unread)

    @property
    def named_parts(self) -> bool:
        """Whether none of the parts is the reader's own."""
        return all(isinstance(part, str) for part in (self.memory, self.expansion, self.selector))

    @property
    def reads_trunk(self) -> bool:
        """Whether the experts read the trunk's features in place of pixels."""
        return False
