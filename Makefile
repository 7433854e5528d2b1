# Each target sets up .venv from uv.lock by itself. uv comes from PyPI unless it is installed.
PYTHON ?= python3
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
RUN = "$(UV)" run --frozen --no-default-groups --group

.PHONY: book publish serve lab test lint sync translated data models arm bench

book: | $(UV)
	$(RUN) build python -m accbook book

publish: | $(UV)
	$(RUN) publish python -m accbook publish

serve:
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory _build/site

# JupyterLab hides SVG figures in notebooks that it does not trust.
lab: | $(UV)
	$(RUN) lab jupyter trust chapters/*/*.ipynb
	$(RUN) lab jupyter lab $(ARGS) chapters

test: | $(UV)
	$(RUN) dev pytest $(ARGS)

lint: | $(UV)
	"$(UV)" lock --check
	$(RUN) dev ruff check .
	$(RUN) dev ruff format --check .
	$(RUN) dev mypy --strict code

sync translated: | $(UV)
	$(RUN) build python -m accbook $@ $(CHAPTER)

data models: | $(UV)
	$(RUN) dev python -m accbook $@ $(RECORD)

arm: | $(UV)
	$(RUN) dev python tools/set_up_arm.py

bench: | $(UV)
	$(RUN) bench python tests/benchmarks/run.py $(ARGS)

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet "uv>=0.14,<0.15"
