# Every target installs what it needs, inside the checkout or the user's cache.
#
#   make build PROFILE=debug PARTS=core      a quick build of some parts: core tools worker types js www
#   make test-quick                          the native tests, then the Node tests that need no release build or browser
#   make test-agents                         real coding agents through the gateway; PROFILE=debug builds sooner
#   make test-model                          a real model in the workbench; it is fetched from Hugging Face once
#   make test-telemetry                      a real Prometheus and Arize Phoenix beside the gateway; needs micromamba
#   make test-file FILE=tests/library/run.test.mjs PARTS=core      one test file, on a quick build
#   make server                              the native gateway, as target/release/fairlead-server
#   make test-server                         the gateway's tests and the soak, on a quick build of that
#   make test-postgres                       the tests of shared state, on a Postgres that they start and stop

WITH := scripts/with-toolchain
PROFILE ?= release
PARTS ?=
PORT ?= 8787
WASM := --target wasm32-unknown-unknown --no-default-features
# Linted without building libFuzzer, which needs a C++ compiler.
FUZZ := --manifest-path fuzz/Cargo.toml
TEST_MODEL := target/test-model/smollm2.gguf
NODE_TEST := $(WITH) node --test --test-timeout=900000
# These need the release tarball, a browser, the server or packages of their own.
SLOW_TESTS := tests/agents/% tests/package/% tests/postgres/% tests/www/% tests/gateway/init.test.mjs tests/eval/library.test.mjs
# These run on both of the gateway's hosts.
GATEWAY_TESTS := $(filter-out tests/gateway/init.test.mjs,$(wildcard tests/gateway/*.test.mjs)) tests/soak/soak.test.mjs
ON_SERVER = FAIRLEAD_HOST=native FAIRLEAD_SERVER=$(CURDIR)/target/$(PROFILE)/fairlead-server
CARGO_TEST := cargo test --locked --features declarations,native
# The gateway's native tests once more, with their state in Postgres.
ON_POSTGRES := $(WITH) node tests/postgres/with-database.mjs $(CARGO_TEST) --test native gateway:: -- --include-ignored

.PHONY: run server test test-server test-postgres test-quick test-agents test-model test-telemetry test-file soak package bench lint format prices build dependencies
.NOTPARALLEL:

run: build
	@$(WITH) node dist/cli.js serve --catalog examples/gateway/fairlead.yaml --port $(PORT) \
		--state target/gateway-state --generate-keys

# It holds the workbench, so that is built first.
server: build
ifeq ($(PROFILE),debug)
	$(WITH) cargo build --locked --features native --bin fairlead-server
else
	$(WITH) cargo build --locked --features native --bin fairlead-server --profile server
	mkdir -p target/release
	install target/server/fairlead-server target/release/
endif

# `cargo test` also leaves a debug build of the server, for the last line.
test: lint package
	scripts/install-chromium
	scripts/install-postgres
	$(WITH) scripts/install-packages tests/package
	$(WITH) scripts/install-packages tests/agents
	$(WITH) $(CARGO_TEST)
	$(ON_POSTGRES)
	$(NODE_TEST) "tests/**/*.test.mjs"
	FAIRLEAD_HOST=native $(NODE_TEST) $(GATEWAY_TESTS) "tests/agents/*.test.mjs"

test-server: PROFILE = debug
test-server: dependencies
	@$(MAKE) --no-print-directory server PROFILE=$(PROFILE) PARTS="tools worker"
	FAIRLEAD_HOST=native $(NODE_TEST) $(GATEWAY_TESTS)

test-postgres: dependencies
	scripts/install-postgres
	$(ON_POSTGRES)
	$(NODE_TEST) "tests/postgres/*.test.mjs"

test-quick: PROFILE = debug
test-quick: dependencies
	$(WITH) cargo test --locked --test native
	@$(MAKE) --no-print-directory build PROFILE=$(PROFILE)
	$(NODE_TEST) $(filter-out $(SLOW_TESTS),$(wildcard tests/*/*.test.mjs))

test-agents: server
	$(WITH) scripts/install-packages tests/agents
	AGENTS=all $(NODE_TEST) "tests/agents/*.test.mjs"
	AGENTS=all $(ON_SERVER) $(NODE_TEST) "tests/agents/*.test.mjs"

test-model: build
	scripts/install-chromium
	[ -f $(TEST_MODEL) ] || $(WITH) node www/scripts/test-model.ts $(TEST_MODEL)
	$(NODE_TEST) tests/www/model.mjs

test-telemetry: PROFILE = debug
test-telemetry: PARTS = tools worker
test-telemetry: build
	scripts/install-telemetry
	$(WITH) unshare --map-root-user --net sh -c 'ip link set lo up && node --test tests/telemetry/real.mjs'

test-file: PROFILE = debug
test-file: build
	$(NODE_TEST) $(FILE)

soak: server
	SOAK_SECONDS=600 $(NODE_TEST) tests/soak/soak.test.mjs
	SOAK_SECONDS=600 $(ON_SERVER) $(NODE_TEST) --test-name-pattern="in the gateway" tests/soak/soak.test.mjs

package: build
	$(WITH) npm pack --ignore-scripts --silent --pack-destination target

bench: package server
	scripts/install-postgres
	$(WITH) node bench/run.mjs

lint: build
	$(WITH) cargo fmt --check
	$(WITH) cargo clippy --locked --all-targets --features declarations,native -- -D warnings
	$(WITH) cargo clippy --locked $(WASM) --features library -- -D warnings
	$(WITH) cargo clippy --locked $(WASM) --features library,tools,worker -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(WITH) cargo doc --locked --no-deps $(WASM) --features library,tools,worker
	$(WITH) cargo fmt --check $(FUZZ)
	CUSTOM_LIBFUZZER_PATH=./unlinked $(WITH) cargo clippy --locked $(FUZZ) --target-dir target -- -D warnings
	$(WITH) biome ci --error-on-warnings
	$(WITH) tsc
	$(WITH) tsc --project www

format: dependencies
	$(WITH) cargo fmt
	$(WITH) cargo fmt $(FUZZ)
	$(WITH) biome check --write

prices: dependencies
	$(WITH) node scripts/prices.ts

build: dependencies
	@$(WITH) node scripts/build.ts --profile $(PROFILE) $(PARTS)

dependencies:
	@$(WITH) scripts/install-packages .
