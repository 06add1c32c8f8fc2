PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint test-gpu test-detectron2

setup: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/python scripts/demo.py demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# No set-up and no network: any Python that has torch, torchvision and transformers.
test-gpu:
	$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -m tests.gpu

# detectron2 is not on PyPI. conda-forge's build works only with the torch that it brings, so pip must keep that one.
BESIDES_TORCH := import tomllib; needs = tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]; \
	print(*(need for need in needs if not need.startswith("torch")), sep="\n")
.detectron2/.installed: pyproject.toml
	test -d .detectron2 || micromamba create --yes --prefix $(CURDIR)/.detectron2 --override-channels \
		--channel conda-forge "python>=3.11,<3.14" pip "detectron2=0.6=cpu*"
	.detectron2/bin/python -c '$(BESIDES_TORCH)' > .detectron2/requirements.txt
	.detectron2/bin/python -m pip install --quiet --no-compile -r .detectron2/requirements.txt pytest hypothesis
	.detectron2/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

test-detectron2: .detectron2/.installed
	.detectron2/bin/python -m pytest -q tests/test_detectron2.py
