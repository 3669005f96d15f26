# Everything here needs only Go and make, except where a target says otherwise.

export CGO_ENABLED := 0

# Build tags of the tests that need more than Go; CI sets them all.
TAGS ?=

# A commit without a tag gets a version below every release.
COMMIT := $(shell git describe --always --dirty=.dirty --abbrev=12 --exclude='*' 2>/dev/null)
VERSION ?= $(shell git describe --tags --exact-match --match='v[0-9]*' 2>/dev/null || TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# With FAST=1, a release shares the tests' build cache. Its programs are then larger, and have this computer's paths in them.
FAST ?=

stamp = -X cleanslate.dev/cleanslate/internal/version.commit=$(COMMIT)
release_tools = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cleanslate/release

.PHONY: simulator simulation replay soak-kubernetes
.PHONY: release-deps release-agents test-install test-race
.PHONY: build wipe-builds lab-deps moto-deps conda-deps demo demo-ui dist test test-short soak fuzz test-kernel test-talos test-controllers test-nova bench lint lint-protos-and-web generate generate-transcripts check-generated clean

# gRPC's trace pages use templates, for which the linker keeps every method of every type: a sixth of the server.
build: ## Put the programs in bin/
	go build -tags grpcnotrace -ldflags '$(stamp)' -o bin/ ./cmd/...

wipe-builds: ## Add cleanslate-wipe for machines of either architecture
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch go build -o bin/cleanslate-wipe-linux-$$arch ./cmd/cleanslate-wipe || exit; done

lab-deps: ## Find, install or build etcd and the Kubernetes control plane
	@hack/lab-deps.sh

moto-deps: ## Install moto, for the tests with its tag; needs micromamba
	@hack/moto-deps.sh

conda-deps: ## Install an older Kubernetes and an S3 server, for the tests with the tag conda; needs micromamba
	@hack/conda-deps.sh

demo: build lab-deps ## Play the main job once on three lab machines
	go run ./hack/demo

demo-ui: build lab-deps ## Make the demo's cluster, and stay up so that it can be deleted on the page
	go run ./hack/demo -stay

release-deps: ## Install the tools of dist and test-install; needs micromamba
	@hack/release-deps.sh

dist test-install: export PATH := $(release_tools)/bin:$(PATH)
dist: export RELEASE_VERSION = $(VERSION:v%=%)
dist: export RELEASE_NAME = $(VERSION)
dist: export RELEASE_LDFLAGS = -s -w $(stamp) -X cleanslate.dev/cleanslate/internal/version.release=$(VERSION)
dist: export RELEASE_PLATFORMS = $(PLATFORMS)
dist: export RELEASE_TRIMPATH = $(if $(FAST),false,true)
dist: export RELEASE_TAG = $(if $(FAST),,grpcnotrace)
dist: release-deps ## Put a release in dist/: archives, packages, the image, the chart, SBOMs and checksums
	@echo '$(VERSION)' | grep -Eqx 'v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?' || { echo 'VERSION must be like v1.2.3 or v1.2.3-rc.1'; exit 1; }
	@test -n '$(COMMIT)' || { echo 'a release names its commit; build it in a git checkout, or give COMMIT='; exit 1; }
	rm -rf dist bin/release
	$(release_tools)/bin/goreleaser release --snapshot $(if $(findstring linux,$(PLATFORMS)),,--skip nfpm)
	mkdir dist && find bin/release -maxdepth 1 -type f -name 'cleanslate*' -exec mv {} dist \;
	$(if $(findstring linux,$(PLATFORMS)),hack/image.sh '$(VERSION)' '$(COMMIT)' '$(release_tools)/ssl/cacert.pem' bin/release/server-linux-*/cleanslate)
	$(release_tools)/bin/helm package deploy/chart --destination dist --version '$(RELEASE_VERSION)' --app-version '$(VERSION)'
	cd dist && sha256sum cleanslate* >SHA256SUMS

# GoReleaser calls this before it builds the server, which embeds them.
release-agents:
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch go build -trimpath=$(RELEASE_TRIMPATH) -ldflags '$(RELEASE_LDFLAGS)' \
		-o cmd/cleanslate/agents/cleanslate-wipe-linux-$$arch ./cmd/cleanslate-wipe || exit; done

test: lab-deps $(if $(filter moto,$(TAGS)),moto-deps) $(if $(filter conda,$(TAGS)),conda-deps) ## Run the tests
	go test -tags '$(TAGS)' -timeout 20m -parallel 8 ./...

test-short: ## Run the tests that need no other program, in under a minute
	go test -short ./...

test-race: lab-deps ## Run the controllers and the store under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race -vet=off ./controllers/... ./internal/state/... ./internal/infra/queue ./internal/infra/talos ./internal/e2e/fleet

# The servers listen on all addresses, so they get a network namespace that leads nowhere. There `go get` reads the module cache, and
# wants more go.mod files than a build has put in it.
test-install: lab-deps release-deps ## Install what `make dist` has built, and use it; needs root on Debian, rpm, systemd and iproute2
	@hack/promtool-deps.sh
	go mod graph >/dev/null
	go build -o bin/ ./hack/demo
	go test -count 1 -tags install -timeout 15m -parallel 4 -run '$(RUN)' -exec 'unshare --net' ./internal/server/metrics ./internal/e2e/install

# $(call simulator,NAME,FLAGS) builds bin/NAME.test. The first build compiles every dependency once more.
simulator = overlay=$$(go run ./hack/sim-overlay -dir bin/$(1) $(2)) && \
	go test -c -vet=off -ldflags -w -tags simulation -overlay "$$overlay" -o bin/$(1).test ./internal/simulation

simulator:
	$(call simulator,simulation)

simulation: simulator ## Play 100 schedules, check that a seed replays, and find the planted faults
	$(call simulator,planted,-faults)
	go test -vet=off -tags simulation -overlay bin/simulation/overlay.json ./internal/simulation/seeded
	bin/simulation.test -test.run TestSchedules & schedules=$$!; \
		bin/simulation.test -test.run Replays && bin/planted.test -test.run Planted -planted; others=$$?; wait $$schedules && exit $$others

replay: simulator ## Play the schedule of SEED, and print its trace
	bin/simulation.test -test.run TestSchedules -first-seed '$(SEED)' -seeds 1 -trace

soak: FIRST ?= 1
soak: SEEDS ?= 20000
soak: PROCESSES ?= 2
soak: simulator ## Play SEEDS schedules from FIRST on, shared among PROCESSES
	seq 0 $$(($(PROCESSES) - 1)) | xargs -P $(PROCESSES) -I @ bin/simulation.test -test.run TestSchedules -first-seed $(FIRST) -seeds $(SEEDS) -scenario '$(SCENARIO)' -share @/$(PROCESSES)

soak-kubernetes: lab-deps ## Play 30 schedules in real time with Kubernetes, and 30 on hardware that lies
	go test -timeout 0 -parallel 2 -run TestSimulation ./internal/e2e -kubernetes-seeds 30 -hardware-seeds 30

fuzz: ## Run each fuzz target for FUZZTIME, or those that match RUN
	FUZZTIME='$(FUZZTIME)' RUN='$(RUN)' hack/fuzz.sh

test-kernel: ## Wipe live LVM, md and dm-crypt on a real kernel; needs QEMU
	go test -tags qemu -timeout 20m -run TestOnARealKernel ./cmd/cleanslate-wipe

# The machines and the server share a network namespace that leads nowhere.
on_talos = go test -count 1 -v -timeout 0 -tags talos -exec 'unshare --net --map-root-user' -run '$(RUN)'
talos_flags = -talos-assets '$(abspath $(TALOS_ASSETS))' -talos-accelerator '$(TALOS_ACCELERATOR)'

test-talos: ## Run the conformance suite and the main job on the real Talos in TALOS_ASSETS; needs QEMU and iproute2
	@test -n '$(TALOS_ASSETS)' || { echo 'give TALOS_ASSETS=DIR, a folder with vmlinuz-amd64 and initramfs-amd64.xz of a Talos release'; exit 1; }
	$(MAKE) build
	$(on_talos) ./internal/lab/conformance $(talos_flags)
	$(on_talos) ./internal/e2e/realtalos $(talos_flags) -programs '$(abspath $(or $(PROGRAMS),bin))'

test-controllers: lab-deps ## Tear down under the real controllers in CONTROLLER_ASSETS; needs iproute2
	@test -n '$(CONTROLLER_ASSETS)' || { echo 'give CONTROLLER_ASSETS=DIR; docs/development/testing.md says what it must hold'; exit 1; }
	go test -count 1 -v -timeout 20m -parallel 3 -tags controllers -run '$(or $(RUN),TestUnderReal)' \
		-exec "unshare --net --map-root-user sh -c 'ip link set lo up && exec \"\$$@\"' sh" ./internal/e2e -controller-assets '$(abspath $(CONTROLLER_ASSETS))'

test-nova: ## Run the OpenStack provider against Nova's real API; needs Debian 12 and its python3
	@hack/nova-deps.sh
	go test -tags nova -timeout 10m -run TestOnRealNova ./internal/infra/power/openstack

bench: build lab-deps ## Time the product beside its peers; needs kubectl, iproute2, and root or unprivileged user namespaces
	go run ./hack/bench-wipe bin/cleanslate-wipe
	go run ./hack/bench-storage
	go run ./hack/bench-sync
	go run ./hack/bench-scale

.PHONY: web-deps
web-deps: web/node_modules/.package-lock.json ## Install what builds and checks the web UI; needs Node.js 20.19 or later

web/node_modules/.package-lock.json: web/package-lock.json
	cd web && npm ci --no-audit --no-fund

ifneq ($(filter browser,$(TAGS)),)
test: web-deps
endif

lint: lint-protos-and-web ## Needs golangci-lint and buf
	golangci-lint run --timeout 15m

lint-protos-and-web: web-deps
	buf lint
	cd web && npm run --silent lint

generate: web-deps ## Regenerate the code of protos/, which needs buf, the web UI's bundle and the manual's tables
	buf generate
	cd web && npm run --silent build
	go run ./hack/gendocs

generate-transcripts: lab-deps ## Run the manual's commands in the lab, and rewrite the output that it shows
	go test -count 1 -run TestTheManual ./internal/e2e -update-manual

check-generated: web-deps ## Fail if `make generate` would change anything
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && buf generate --output "$$fresh" && \
		for file in $$(cd "$$fresh" && find . -type f); do diff -u "$$file" "$$fresh/$$file" || { echo "$$file is out of date; run make generate"; exit 1; }; done
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && (cd web && npm run --silent build -- --logLevel warn --outDir "$$fresh") && \
		{ diff -rq internal/server/web/page "$$fresh" || { echo "the web UI's bundle is out of date; run make generate"; exit 1; }; }
	go run ./hack/gendocs -check

clean:
	rm -rf bin dist cmd/cleanslate/agents
