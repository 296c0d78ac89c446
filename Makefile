SHELL := bash
RUN := source scripts/env.sh &&

.PHONY: setup demo test lint reference bench clean

setup:
	@scripts/setup.sh

demo: setup
	@$(RUN) python examples/demo.py

test: setup
	@$(RUN) python -c "import ground3d_ros.srv" && \
		OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python -m pytest -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: setup
	@$(RUN) ruff check . && ruff format --check . && mypy && lint-imports

reference: setup
	@$(RUN) python scripts/reference.py

bench: setup
	@test -n "$(RECORDING)" || { echo "Name a recording of a room: make bench RECORDING=PATH"; exit 1; }
	@$(RUN) pip install --quiet --editable ".[bench]" && python -m benchmarks "$$RECORDING"

clean:
	rm -rf .venv build install log out
