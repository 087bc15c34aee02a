site_name: rgbd-jax
site_dir: build/site
use_directory_urls: false # The pages then open from disk, without a server.
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false # Pygments colours the code, so the pages load no script from elsewhere.

nav:
  - Home: index.md
  - Manual:
      - guides.md
      - own-model.md
      - prediction.md
      - model-card.md
      - training.md
      - speed.md
      - data.md
      - files.md
      - evaluation.md
      - backbones.md
      - bpgnet.md
      - depth-plus.md
      - twophase.md
      - figures.md
      - formats.md
      - architecture.md
  - API reference:
      - Overview: api/index.md
      - api/rgbd_jax.md
      - api/backbones.md
      - api/data.md
      - api/images.md
      - api/metrics.md
      - api/models.md
      - api/nets.md
      - api/runtime.md
      - api/transfer.md
      - api/weights.md
  - Licence: licence.md

validation: # `--strict` turns each of these warnings into a failure.
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/root_pages.py

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/lazy_names.py]
            docstring_style: google
            docstring_options:
              returns_multiple_items: false
            docstring_section_style: list
            filters: ["!^_", "!^log$", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_members_full_path: true
            show_signature_annotations: true
            show_source: false
