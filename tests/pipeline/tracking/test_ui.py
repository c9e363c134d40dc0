import shutil

import pytest
from playwright.sync_api import sync_playwright

PATIENCE = 120_000  # milliseconds


@pytest.fixture
def page(collected, serve):
    """A browser on the study's `mlflow ui`, kept from all else."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    old_runs = collected.root / "mlruns" / "0"  # a bare `mlflow ui` would crash on them
    old_runs.mkdir(parents=True)
    (old_runs / "meta.yaml").write_text("experiment_id: '0'\nname: Default\n")
    ui = serve(collected.root)
    ui.start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        context = browser.new_context(viewport={"width": 1900, "height": 1000})
        context.set_default_timeout(PATIENCE)
        context.route(
            lambda url: not url.startswith(f"{ui.uri}/") or "/mlflow/assistant/" in url,
            lambda route: route.abort(),
        )
        page = context.new_page()
        page.goto(f"{ui.uri}/#/experiments")
        yield page
        browser.close()


def test_a_user_filters_to_one_data_set_and_compares_two_losses(collected, page, until):
    scores = collected.collect().scores  # while the UI runs
    scores = scores.filter(study="mll", dataset="coast", metric="macro_f1")
    means = [scores.filter(variant=f"loss={loss}")["value"].mean() for loss in ("mm", "fmm")]

    page.get_by_role("link", name="mll", exact=True).click()
    page.goto(page.get_by_role("link", name="Show the scores").evaluate("link => link.href"))
    other_data_set = page.get_by_role("link", name="hills / dosa loss=mm")
    other_data_set.wait_for()
    page.get_by_role("columnheader", name="macro_f1_std").first.wait_for()
    search = page.get_by_placeholder("metrics.rmse")
    search.fill("params.dataset = 'coast'")
    search.press("Enter")
    other_data_set.wait_for(state="hidden")

    for loss in ("mm", "fmm"):
        name = page.get_by_role("link", name=f"coast / dosa loss={loss}", exact=True)
        page.get_by_role("row").filter(has=name).get_by_label("toggle row selection").check()
    page.get_by_role("button", name="Compare").click()

    losses = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name="loss"))
    names, values = (page.get_by_role("grid", name="grid").nth(side) for side in (0, 1))
    name = names.get_by_role("link", name="macro_f1", exact=True)

    def scrolled_to_it():  # the table draws only the rows near the visible ones
        values.evaluate("grid => grid.scrollBy(0, 90)")
        return name.count()

    until(scrolled_to_it)
    top = name.evaluate("link => link.closest('[style*=top]').style.top")
    cells = values.locator(f"[style*='top: {top}']")
    cells.last.wait_for()
    shown = dict(
        zip(losses.get_by_role("cell").all_inner_texts(), cells.all_inner_texts(), strict=True)
    )
    assert [float(shown["mm"]), float(shown["fmm"])] == pytest.approx(means, abs=1e-3)
