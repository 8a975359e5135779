# conda env create --file envs/tdodif.yaml && conda activate tdodif && pip install .
name: tdodif
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - pip
