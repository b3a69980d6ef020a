PYTHON ?= python3
BIN := .venv/bin
# Tests wait for servers half of the time, so it takes four to fill two cores.
WORKERS ?= 4
# The workers fill the cores, so each Go program does best with one thread and rare collections.
SIDE_BY_SIDE := env -u PYTHONDONTWRITEBYTECODE GOMAXPROCS=1 GOGC=400 $(BIN)/pytest --numprocesses $(WORKERS)
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test upgrade e2e faults bench images release tilt lint charts generate docs lock

demo: .venv/.product ## A real control plane with every service, until Ctrl-C
	$(BIN)/watchbill up $(ARGS)

test: .venv/.tools ## Decisions, and controllers against a real API server
	$(SIDE_BY_SIDE) --dist loadfile --no-loadscope-reorder -p tests.ordering $(ARGS)

upgrade: .venv/.tools ## From the release in tests/upgrade/release.txt to this code
	$(SIDE_BY_SIDE) --dist loadscope tests/upgrade $(ARGS)

e2e: .venv/.tools ## Images and charts on a real node, as root; or on KUBECONFIG=FILE
	$(if $(filter command line,$(origin KUBECONFIG)),E2E_KUBECONFIG="$(KUBECONFIG)") \
		$(BIN)/pytest tests/e2e $(ARGS)

faults: .venv/.tools ## The long run of the fault suite; ARGS=--soak=20 is the soak
	$(BIN)/python -m tests.faults $(ARGS)

bench: .venv/.tools ## Every benchmark beside its baseline
	$(BIN)/python -m benchmarks $(ARGS)

images: .venv/.product ## One image for each service
	$(BIN)/python -m dev.images $(ARGS)

release: .venv/.tools ## The wheel, images, charts and checksums; ARGS="--registry PREFIX" pushes
	$(BIN)/python -m dev.release $(ARGS)

tilt: .venv/.product ## The dev loop
	$(BIN)/python -m dev.tilt up -- $(ARGS)

lint: .venv/.tools ## Style, types and import layers, and the pages' scripts
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m dev.scripts

charts: .venv/.tools ## Regenerate the charts' CRDs, dashboards, schemas and shared templates
	$(BIN)/python -m dev.charts

generate: .venv/.tools ## The charts, docs/reference and the lists in tests/surface; ARGS=SERVICE
	$(BIN)/python -m dev.charts $(ARGS)
	$(BIN)/python -m dev.reference $(ARGS)
	$(BIN)/python -m dev.surface $(ARGS)

docs: .venv/.tools ## The searchable site, in dist/docs; a broken link fails it
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs dist/docs

lock: .venv/.tools ## Pin what pyproject.toml asks for; ARGS=--upgrade moves the pins
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-header --no-annotate --output-file constraints.txt $(ARGS)

.venv/.product: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Watchbill needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) --editable '.[all]'
	@touch $@

.venv/.tools: .venv/.product
	$(INSTALL) --group dev
	@touch $@
