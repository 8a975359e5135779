# conda env create --file envs/tdodif.yaml && conda activate tdodif && pip install .
# Conda picks the PyTorch build that fits the machine's driver, and pip adds the rest.
name: tdodif
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - pip
  - pytorch >=2.6
  - torchvision >=0.21
