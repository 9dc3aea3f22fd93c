# Zensical's settings. build_docs.py adds the menu, and paths start from build/docs.
site_name: adjudge
docs_dir: pages
use_directory_urls: false  # So that the site also opens from a folder.
theme:
  font: false  # No request to a font server.
  features: [content.code.copy]
markdown_extensions:
  - attr_list
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../src]
          options:
            show_root_heading: true
            show_source: false
            show_labels: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false  # A metric's signature is made at run time.
