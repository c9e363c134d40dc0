# Zensical's settings. `make docs` gathers the pages with docs/gather_pages.py, then builds the site.
site_name: DOSA
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false  # so that the site opens from the disk
extra_css: [site.css]

theme:
  font: false  # no request to a font server
  icon: {logo: lucide/activity}
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]

markdown_extensions:
  - pymdownx.escapeall
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - Reproduce the paper: tutorials/reproduce.md
      - Your own data: tutorials/own-data.md
      - Your own continual method: tutorials/own-method.md
  - How-to guides:
      - Data and models:
          - Read a file: data.md
          - Read labels and tags: labels.md
          - Use text and images: text-and-images.md
          - Fit, save and predict: models.md
          - Add a loss, model or metric: extending.md
      - Studies:
          - Search arguments: search.md
          - Compare runs in MLflow: mlflow.md
          - Share with DVC: sharing.md
          - Run on a cluster: cluster.md
          - Use a GPU: gpu.md
      - Develop DOSA: development.md
  - Explanations:
      - DOSA and SEA: method.md
      - DOSA+: dosa-plus.md
      - Sequences: sequences.md
      - Continual learning: continual.md
      - CIFDM: cifdm.md
      - Baselines: baselines.md
      - The cost of a prediction: cost.md
  - Reference:
      - params.yaml: configuration.md
      - The report: report.md
      - The dosa command: reference/commands.md
      - Python:
          - reference/dosa.md
          - reference/dosa.continual.md
          - reference/dosa.baselines.md
          - reference/dosa.datasets.md
          - reference/dosa.losses.md
          - reference/dosa.metrics.md
  - Results:
      - The reproduction: results.md
      - Leaderboards: leaderboard.md
      - Speed and memory: performance.md
