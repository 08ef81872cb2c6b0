site_name: dwpz
theme:
  name: material
  font: false
exclude_docs: |
  *.py
markdown_extensions:
  - mkdocs-click
  - pymdownx.superfences
  - tables
  - toc
plugins:
  - search
  - gen-files:
      scripts: [docs/generate.py]
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - tutorial.md
  - Getting data in: [inputs.md, events.md, databases.md]
  - Getting answers out: [serving.md, http.md, python.md]
  - Measuring: [evaluation.md, report.md]
  - Running every night: [fitting.md, jobs.md, operations.md, clusters.md, deployment.md, store.md]
  - grouped.md
  - How it works: [model.md, ratings-model.md, paper.md, performance.md, architecture.md]
  - Reference: [reference/commands.md, reference/python.md, reference/job-files.md, reference/arrays.md]
  - changelog.md
