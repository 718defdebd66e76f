STACK ?= hookweir
PARAMETERS ?=
ARCH ?= $(if $(filter arm64 aarch64,$(shell uname -m)),arm64,x86_64)
PYTHON ?= python3
export PYTHON

TESTS := target/tools/tests/bin
NPM := npm --prefix console
CDK := npm --prefix infra/cdk
NODE_PROJECTS := console infra/cdk tests/benchmarks/node
NODE_MODULES := $(NODE_PROJECTS:=/node_modules/.package-lock.json)

.DEFAULT_GOAL := help
.PHONY: help run tools console cdk build test e2e browser bench lint licences fmt lambdas deploy package smoke

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-8s %s\n", $$1, $$2 }' Makefile

run: ## Serve the example config on this machine [LISTEN=127.0.0.1:8787]
	cargo build --release --locked -p hookweir
	@scripts/run

tools: ## Install the AWS emulator, SAM and the Python test tools under target/tools
	@scripts/tools ministack sam tests

$(NODE_MODULES): %/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --no-audit --no-fund

console: console/node_modules/.package-lock.json ## Build the web console into console/dist
	$(NPM) run build

cdk: infra/cdk/node_modules/.package-lock.json ## Build the CDK construct into infra/cdk/dist
	$(CDK) run build

# Always the whole workspace, so that features unify and the AWS SDK builds once.
build: console ## Build everything for debugging
	cargo build --workspace --all-targets --locked

test: tools build cdk ## Run every test, on both back ends; needs no AWS account
	cargo test --workspace --locked
	$(NPM) test
	$(CDK) test
	$(TESTS)/pytest --numprocesses 3 --dist loadfile
	@scripts/chromium --install >/dev/null
	$(NPM) run e2e

e2e: tools build cdk ## Run only the end-to-end tests [ARGS="-k local"]
	$(TESTS)/pytest $(ARGS)

browser: build ## Run only the console's tests in Chromium [ARGS=canvas]
	@scripts/chromium --install >/dev/null
	$(NPM) run e2e -- $(ARGS)

bench: console lambdas ## Reproduce docs/performance.md, which lists what it needs [ARGS=machine]
	cargo build --release --locked -p hookweir
	tests/benchmarks/run $(ARGS)

lint: $(NODE_MODULES) ## Check formatting, lints and types
	@scripts/tools tests
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(TESTS)/ruff check
	$(TESTS)/ruff format --check
	$(TESTS)/mypy
	for project in $(NODE_PROJECTS); do npm --prefix $$project run lint || exit; done

fmt: $(NODE_MODULES) ## Format the Rust, the Python and the TypeScript
	@scripts/tools tests
	cargo fmt --all
	$(TESTS)/ruff format
	for project in $(NODE_PROJECTS); do npm --prefix $$project run fmt || exit; done

licences: ## Check the licences of the Rust dependencies; needs cargo-deny
	cargo deny --locked check licenses

lambdas: ## Build the functions into target/lambda [ARCH=x86_64|arm64]
	$(PYTHON) scripts/lambdas.py $(ARCH)

deploy: lambdas ## Deploy to your AWS account [STACK=hookweir] [PARAMETERS="Name=value ..."]
	@scripts/tools sam
	target/tools/sam/bin/python scripts/deploy.py $(STACK) Architecture=$(ARCH) $(PARAMETERS)

package: console infra/cdk/node_modules/.package-lock.json ## Make the release's files in target/package [ARCH=x86_64|arm64] [BINARIES=folder]
	$(PYTHON) scripts/package.py $(ARCH) $(if $(BINARIES),--binaries "$(BINARIES)")

smoke: ## Try the deployment at HOOKWEIR_URL, with an admin's HOOKWEIR_TOKEN
	@$(PYTHON) scripts/smoke.py $(ARGS)
