"""Settings that do nothing beside the others."""

import pytest

import tfcl_lite as tfcl
from tests.tiny import feed, small_learner

pytestmark = pytest.mark.filterwarnings("ignore:Growth stopped", "ignore:.* has no effect")
FEW_FILTERS = {"patch_filters": 4, "patch_width": 4, "patch_image_side": 8}


def changed(value):
    if isinstance(value, str):
        return f"another {value}"
    return (
        not value if isinstance(value, bool) else value / 2 if type(value) is float else value + 2
    )


@pytest.mark.parametrize(
    ("method", "settings", "expected"),
    [
        ("sedem", {}, {"expert_weight", "patch_filters", "mirror"}),
        ("sedem", {"selector_hidden": 0, "augment": True}, {"selector_updates", "cache_megabytes"}),
        ("sedem-plus", FEW_FILTERS, {"selector_learning_rate", "selector_latent", "check_every"}),
        ("tfdsvit", {"transfer": False}, {"temperature", "decoder_variance"}),
        ("icarl", {}, {"separate_passes"}),
        ("wgf-svgd", {"evolution_steps": 0}, {"tether"}),
        ("er-gmed", {"edit_rate": 0}, {"edit_penalty"}),
    ],
)
def test_a_setting_called_idle_changes_nothing(method, settings, expected, tiny):
    def outcome(chosen):
        learner = feed(small_learner(method, tiny, **chosen), tfcl.split_stream(tiny), stop=8)
        learner.finish()
        return learner.evaluate(learner.class_scores, tiny.x_test).nan_to_num()

    values = small_learner(method, tiny, **settings).settings
    idle = dict(values.idle()).keys() & vars(values).keys()
    assert expected <= idle
    for group in (idle - {"final_selector_updates"}, idle - {"mirror"}):
        others = {name: changed(getattr(values, name)) for name in group}
        assert outcome(settings | others).allclose(outcome(settings), atol=1e-4)


def test_an_energy_rule_reads_the_autoencoders_settings_under_any_selector(tiny):
    settings = small_learner("tfdsvit", tiny, selector="patches").settings
    assert not {"selector_learning_rate", "check_every"} & dict(settings.idle()).keys()
