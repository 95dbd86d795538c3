BIN := .venv/bin
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c '$(SUPPORTED)' 2>/dev/null && echo $$p && break; done)
FUZZ_SECONDS ?= 600
RELEASE := .ci/tools/release-1
RELEASE_COMMIT := 89453a9
OPENAPI_CLIENT := .ci/tools/openapi-client

.PHONY: install release openapi-client demo docs test lint test-long test-installed test-deploy simulate fuzz
.PHONY: bench scale soak traffic gate-study reproduction-study constraints
.PHONY: accuracy seed-study test-kernel

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt overrides.txt
	@test -n "$(PYTHON)" || { echo "clawnode needs Python 3.11, 3.12 or 3.13; name one with PYTHON=" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraint constraints.txt --override overrides.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q -j 0 cli consensus node protocol storage verify
	@touch $@

# The released program, in an environment of its own, for the tests that upgrade from it.
release: $(RELEASE)/.venv/installed

$(RELEASE)/.venv/installed: | .venv/installed
	mkdir -p $(RELEASE)
	git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASE)
	$(BIN)/python -m venv --clear --without-pip $(RELEASE)/.venv
	cd $(RELEASE) && "$(CURDIR)/$(BIN)/uv" pip install --quiet --compile-bytecode --python .venv/bin/python \
		--constraint constraints.txt --override overrides.txt .
	@touch $@

# The generator of clients that a test tries. It needs older versions of packages than clawnode does.
openapi-client: $(OPENAPI_CLIENT)/bin/openapi-python-client

$(OPENAPI_CLIENT)/bin/openapi-python-client: | .venv/installed
	$(BIN)/python -m venv --clear --without-pip $(OPENAPI_CLIENT)
	$(BIN)/uv pip install --quiet --python $(OPENAPI_CLIENT)/bin/python openapi-python-client==0.29.1

demo: install
	$(BIN)/clawnode demo

docs: install
	$(BIN)/python docs/generate.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -m 'not long'

test-long: install release
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -m long

test-installed: install
	PYTHON=$(PYTHON) tests/e2e/installed.sh

test-deploy: install
	REQUIRE_PROGRAMS=1 $(BIN)/pytest tests/deploy/for_real.py

test-kernel: install
	tests/kernel/debian.sh

simulate: install
	$(BIN)/python -m tests.sim.run --seeds 10000

fuzz: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python \
		--constraint constraints.txt --override overrides.txt --editable '.[fuzz]'
	$(BIN)/python -m tests.fuzz.run --seconds $(FUZZ_SECONDS) $(PARSERS)

bench: install
	$(BIN)/python -m tests.bench.side_by_side
	$(BIN)/python -m tests.bench.join
	$(BIN)/python -m tests.bench.promotion
	$(BIN)/python -m tests.bench.waits
	$(BIN)/python -m tests.bench.recovery
	$(BIN)/python -m tests.bench.flood
	$(BIN)/python -m tests.bench.reviews
	$(BIN)/python -m tests.bench.cluster

scale: install
	$(BIN)/python -m tests.bench.scale $(SCALE)

soak: install
	$(BIN)/python -m tests.bench.soak $(if $(MINUTES),--minutes $(MINUTES))

traffic: install
	$(BIN)/python -m tests.bench.traffic

gate-study: install
	$(BIN)/python -m tests.bench.gate_study

accuracy: install
	$(BIN)/python -m tests.bench.accuracy $(FILES)

seed-study: install
	$(BIN)/python -m tests.bench.seed_study

reproduction-study: install
	$(BIN)/python -m tests.bench.reproduction_study

constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --extra fuzz --override overrides.txt --output-file constraints.txt pyproject.toml
