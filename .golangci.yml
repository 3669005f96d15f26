version: "2"
run:
  build-tags: [talosctl, disktools, moto, browser, nova, qemu, talos]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard: # imports run one way
      rules:
        api:
          files: ["**/api/**"]
          deny: [{pkg: cleanslate.dev/cleanslate/internal}, {pkg: cleanslate.dev/cleanslate/controllers}]
        below-the-server:
          files: ["**/internal/**", "**/controllers/**", "!**/internal/{cli,server,e2e}/**"]
          deny: [{pkg: cleanslate.dev/cleanslate/internal/cli}, {pkg: cleanslate.dev/cleanslate/internal/server}]
        below-the-controllers:
          files: ["**/internal/**", "!**/controllers/**", "!**/internal/{cli,server,e2e}/**"]
          deny: [{pkg: cleanslate.dev/cleanslate/controllers}]
        product:
          files: ["!$test", "!**/internal/lab/**", "!**/cmd/cleanslate-lab/**", "!**/hack/**"]
          deny:
            - {pkg: cleanslate.dev/cleanslate/internal/lab}
            - {pkg: k8s.io/client-go/kubernetes, desc: "it links in every API group; see internal/infra/kube/typed.go"}
            - {pkg: k8s.io/client-go/discovery, desc: "it links in every API group; see internal/infra/kube/typed.go"}
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -QF1008] # an embedded field is named where two have the same member
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
