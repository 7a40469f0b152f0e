"""The threshold panels, worked with the keyboard and the mouse in a real JupyterLab."""

import re

from playwright.sync_api import expect

IMPORT = "from tfcl_lite.figures.panels import midstream_panel, retrain_panel"


def test_the_gamma_and_beta_panels_retrain(lab):
    gamma = "retrain_panel('tfdsvit', settings={'gamma': 50})"
    beta = "retrain_panel('sedem', settings={'beta': 0.98, 'max_experts': 3})"
    with lab.run(IMPORT, gamma, beta) as notebook:
        notebook.expect_text("press Retrain")
        notebook.expect_text("This panel trains tfdsvit, as printed")
        assert notebook.pictures() == []
        buttons = notebook.widget("button", "Retrain")
        with notebook.redrawing():
            buttons.first.click()
        picture = notebook.page.locator(".jp-Cell-outputArea img")
        assert "at batch 320" not in picture.get_attribute("alt")  # drawn while it trains
        handle = notebook.widget("slider", "γ").locator(".noUi-handle")
        handle.drag_to(notebook.widget("button", "Retrain").first)  # past the slider's top
        notebook.expect_text("γ = 100: ")
        expect(picture).to_have_attribute("alt", re.compile("^γ = 100, at batch 320"))
        with notebook.redrawing():
            notebook.move("β", 2)
            buttons.last.click()
        notebook.expect_text("β = 1: 3 experts (stopped at the cap)")
        notebook.expect_text("Warning: Growth stopped at max_experts=3, but beta=1.0 asks for more")


def test_the_threshold_changes_in_mid_stream_and_interrupt_stops_training(lab):
    panel = "midstream_panel('sedem', settings={'beta': 0.99, 'max_experts': 2})"
    slow = "retrain_panel('sedem', settings={'updates': 100})"
    with lab.run(IMPORT, panel, slow) as notebook:
        with notebook.redrawing():
            notebook.click("Step on")
        notebook.expect_text("Batch 32 of 320. Expansions so far: 1.")
        with notebook.redrawing():
            notebook.widget("slider", "β").locator(".noUi-handle").first.press("ArrowRight")
            notebook.wait()
            notebook.click("Step on")
        notebook.expect_text("Batch 64 of 320")
        notebook.expect_text("beta=1.0 asks for more")  # the learner has the new threshold
        notebook.click("Start again")
        notebook.expect_text("At the start of the stream")
        notebook.click("Step on")
        notebook.expect_text("Batch 32 of 320")
        notebook.widget("button", "Step on").dblclick(delay=60)  # the second press is not lost
        notebook.expect_text("Batch 96 of 320")
        with notebook.redrawing():
            notebook.widget("button", "Retrain").click()
        notebook.page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
        notebook.expect_text("stopped at batch")
