site_name: nextevent
strict: true
# So that the pages can also be read straight from the folder. Search needs a server.
use_directory_urls: false
hooks: [scripts/site_hooks.py]
plugins: [search]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start:
      - What it is: index.md
      - Ten-minute tutorial: tutorial.md
      - report.md
      - embedded.md
      - dashboard.md
  - For a shop:
      - grocer.md
      - placements.md
      - catalogue.md
      - Filters and campaigns: controls.md
      - Experiments: experiments.md
      - notebooks.md
  - For a clinic:
      - A ward list: ward.md
      - clinical.md
      - risk.md
      - clinical-integration.md
  - For an operator:
      - api.md
      - kafka.md
      - own-topics.md
      - operations.md
      - backups.md
      - monitoring.md
      - erasure.md
      - sizing.md
  - Reference:
      - commands.md
      - settings.md
      - routes.md
      - library.md
      - events.md
      - inputs.md
      - clinical-sources.md
      - accuracy.md
      - models.md
      - blend.md
      - classify.md
      - study.md
      - benchmarks.md
      - changelog.md
  - For a developer:
      - add-a-model.md
      - add-a-feed.md
      - architecture.md
      - state.md
      - development.md
