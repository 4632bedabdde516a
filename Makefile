PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
STUBS := $(VENV)/stubs
PROTOC = PATH="$(abspath $(STUBS))/bin:$$PATH" python -m grpc_tools.protoc -Iprotos protos/pbig/v1/*.proto

# Without bytecode, every process that the tests start compiles pbig again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint lock resolve stubs

run: $(VENV)/.product
	@exec $(BIN)/pbig up $(ARGS)

test: $(VENV)/.tools
	@sh scripts/install-test-programs.sh
	@sh scripts/install-deploy-tools.sh
	@$(BIN)/python -m compileall -q src services
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(VENV)/.tools $(STUBS)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@sh scripts/install-test-programs.sh node
	npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings
	@rm -rf build/stubs && mkdir -p build/stubs
	@$(PROTOC) $(call outputs,build/stubs)
	@diff -r -x __init__.py -x __pycache__ build/stubs/pbig/v1 src/pbig/v1 \
		|| { echo "The stubs don't match the protos: run 'make stubs'." >&2; exit 1; }

lock: $(VENV)/.tools
	$(BIN)/python scripts/lock.py

resolve: $(VENV)/.tools
	$(BIN)/python scripts/check_resolves.py

stubs: $(STUBS)/.tools
	$(PROTOC) $(call outputs,src)

outputs = --python_out=$(1) --grpc_python_out=$(1) --mypy_out=quiet:$(1) --mypy_grpc_out=quiet:$(1)

$(VENV)/.product: pyproject.toml hatch_build.py
	@$(PYTHON) scripts/check_platform.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable .
	@touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/python -m pip install 'pip>=25.1'
	$(BIN)/python -m pip install --group dev --editable '.[diffusers,s3]'
	@touch $@

$(STUBS)/.tools: $(VENV)/.tools
	$(PYTHON) -m venv $(STUBS)
	$(BIN)/python -m pip --python $(STUBS)/bin/python install --group stubs
	@touch $@
