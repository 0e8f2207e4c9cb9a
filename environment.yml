name: texcore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  # conda takes the CUDA build where there is a GPU, and the far smaller CPU build elsewhere, as on Binder.
  # The bounds are those of pyproject.toml. Otherwise pip replaces torch with PyPI's, whose FFTs fail with conda's MKL.
  - pytorch>=2.10
  - torchvision>=0.25
  - pip
  - pip: # pyproject.toml holds the one list of dependencies
      - -e .[cluster,lab]
