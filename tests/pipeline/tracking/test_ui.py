import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

PATIENCE = 120_000  # milliseconds
WIDTH = 1300  # pixels, as on a laptop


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
        context = browser.new_context(viewport={"width": WIDTH, "height": 1000})
        context.set_default_timeout(PATIENCE)
        context.route(
            lambda url: not url.startswith(f"{ui.uri}/") or "/mlflow/assistant/" in url,
            lambda route: route.abort(),
        )
        page = context.new_page()
        page.goto(f"{ui.uri}/#/experiments")
        yield page
        browser.close()


def open_view(page, name):
    page.goto(f"{page.url.partition('#')[0]}#/experiments")
    page.reload()
    page.get_by_role("link", name="mll", exact=True).click()
    page.goto(page.get_by_role("link", name=f"Show the {name}").evaluate("link => link.href"))


def column(page, name):
    """A column's cells from the top down. It must end within the window's width."""
    header = page.locator(f".ag-header-cell[col-id='{name}']")
    box = header.bounding_box()
    assert box["x"] + box["width"] <= WIDTH, name
    cells = page.locator(f".ag-cell[col-id='{name}']")
    cells.first.wait_for()
    return [cell.inner_text() for cell in sorted(cells.all(), key=lambda c: c.bounding_box()["y"])]


@pytest.mark.slow
def test_both_views_open_with_the_best_score_on_top_and_in_sight(collected, searched, page):
    scores = collected.collect().scores.filter(study="mll", metric="macro_f1")
    means = scores.group_by("dataset", "variant").agg(pl.mean("value"))["value"]
    open_view(page, "scores")
    shown = list(map(float, column(page, "metrics.`macro_f1`")))
    assert shown == pytest.approx(sorted(means, reverse=True), abs=1e-3)

    searched(collected)
    open_view(page, "search")
    assert column(page, "metrics.`validation_macro_f1`") == ["0.6", "0.1", "-"]
    assert column(page, "tags.`winner`")[0] == "true"
    assert column(page, "params.`learning_rate`") == ["0.01", "1e-05", "0.1"]


def test_a_user_filters_to_one_data_set_and_compares_two_losses(collected, page, until):
    scores = collected.collect().scores  # while the UI runs
    scores = scores.filter(study="mll", dataset="coast", metric="macro_f1")
    means = [scores.filter(variant=f"loss={loss}")["value"].mean() for loss in ("mm", "fmm")]

    open_view(page, "scores")
    other_data_set = page.get_by_role("link", name="hills / dosa loss=mm", exact=True)
    other_data_set.wait_for()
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
