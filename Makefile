PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Targets that run at once must share one install, so CI sets this to dev.
EXTRA =
QUICK_PROOFS = arithmetic elementary signs transposes reverses inverses

.PHONY: demo test benchmark lint rules-check prove prove-quick wheel-check newer-python-check arm64-check torch-check torch-ops conformance hazards promises

demo: $(VENV)/.has-$(or $(EXTRA),run)
	$(BIN)/python examples/demo.py

test: $(VENV)/.has-$(or $(EXTRA),test)
	@$(BIN)/python -c 'import importlib.metadata as m, platform; \
		print("Python", platform.python_version(), "with egglog", m.version("egglog"))'
	$(BIN)/python -m pytest -q

benchmark: $(VENV)/.has-dev
	$(BIN)/python benchmarks/versus_xla.py

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p eqsat
	$(BIN)/mypy --strict examples benchmarks

rules-check: $(VENV)/.has-$(or $(EXTRA),run)
	$(BIN)/eqsat rules check --instances 40

prove: $(VENV)/.has-$(or $(EXTRA),prove)
	$(BIN)/eqsat rules prove

prove-quick: $(VENV)/.has-$(or $(EXTRA),prove)
	$(BIN)/eqsat rules prove --jobs 1 $(patsubst %,--only %.rules,$(QUICK_PROOFS))

conformance: $(VENV)/.has-dev
	$(BIN)/python ../shared/checks/conformance.py

hazards: $(VENV)/.has-dev
	$(BIN)/python ../shared/checks/conformance.py ../shared/hazards

promises: $(VENV)/.has-dev
	$(BIN)/python ../shared/checks/promises.py

wheel-check: $(VENV)/.has-dev
	bash .ci/check-wheel $(BIN)/python

newer-python-check:
	bash .ci/check-newer-python

arm64-check: $(VENV)/.has-$(or $(EXTRA),test)
	bash .ci/arm64/check $(BIN)/python $(VENV)/arm64

# PyTorch gets an environment of its own, so that no other target needs it.
TORCH_VENV ?= $(VENV)/torch

torch-check: torch-environment
	$(TORCH_VENV)/bin/python -m pytest -q tests/frontends/torch

torch-ops: torch-environment
	$(TORCH_VENV)/bin/python tests/frontends/torch/sweep.py $(SWEEP)

.PHONY: torch-environment
torch-environment:
	@$(MAKE) --no-print-directory VENV=$(TORCH_VENV) $(TORCH_VENV)/.has-torch-test

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"eqsat needs Python 3.11 or later; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter-out run,$*),[$*])'
	@touch $@
