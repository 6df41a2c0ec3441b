site_name: jaxrl_tab
site_description: Tabular and linear reinforcement learning in JAX
use_directory_urls: false  # so that site/index.html opens from the disk

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

validation:
  omitted_files: warn
  anchors: warn

hooks:
  - scripts/reference/pages.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # A `Returns:` section is prose, and not a result for each of its lines.
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            extensions: [scripts/reference/members.py]
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - Tutorials:
      - tutorial.md
      - A new algorithm: tutorials/new-algorithm.md
      - Your own loop: tutorials/own-loop.md
      - Tuning by gradient: tutorials/tuning-by-gradient.md
      - Searching with Optuna: tutorials/optuna.md
  - Running studies:
      - studies.md
      - command-line.md
      - continuing.md
      - evaluation.md
      - recording.md
      - policies.md
      - statistics.md
      - across-tasks.md
      - plots.md
      - reproducibility.md
      - engines.md
      - clusters.md
  - Methods:
      - agents.md
      - linear-methods.md
      - off-policy.md
      - step-sizes.md
      - average-reward.md
      - exploration.md
      - learning-with-models.md
      - batch-methods.md
      - bandits.md
      - continuous-actions.md
      - gaussian-processes.md
  - Tasks and features:
      - features.md
      - environments.md
      - changing-tasks.md
      - counterexamples.md
      - other-libraries.md
      - planning.md
  - Your own components:
      - extending.md
      - own-agents.md
      - weights.md
  - The project:
      - gallery.md
      - performance.md
      - contributing.md
      - architecture.md
      - compiler.md
  - API reference:
      - rl: api.md
      - api/agents.md
      - api/covariances.md
      - api/envs.md
      - api/features.md
      - api/fields.md
      - api/kernels.md
      - api/offline.md
      - api/planning.md
      - api/plot.md
      - api/policies.md
      - api/schedules.md
      - api/stats.md
      - api/weights.md
