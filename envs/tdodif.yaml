# conda env create --file envs/tdodif.yaml && conda activate tdodif && pip install .
# Conda provides Python, and pip adds the libraries.
name: tdodif
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.14.*
  - pip
