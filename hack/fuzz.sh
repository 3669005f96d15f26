#!/bin/sh
# Runs each fuzz target whose name matches $RUN for $FUZZTIME, in the packages given or else in all.
# `go test -fuzz` would compile every dependency again, Kubernetes included. Here only the target's package and those
# beneath it guide the fuzzer, or the whole agent for a target of the agent's.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failed= found=

for dir in ${*:-$(grep -rl --include='*_test.go' '^func Fuzz' api cmd controllers internal | xargs -n 1 dirname | sort -u)}; do
	targets=$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\)(.*/\1/p' "$dir"/*_test.go | grep -E "${RUN:-.}") || continue
	found=yes

	case $dir in
	internal/wipe/command) guide=internal/wipe ;;
	*) guide=$dir ;;
	esac

	go test -c -o "$work/test" -gcflags "./$guide/...=-d=libfuzzer" "./$dir"

	for target in $targets; do
		echo "== $dir $target"
		(cd "$dir" && "$work/test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "${FUZZTIME:-30s}" -test.fuzzminimizetime 10x \
			-test.parallel "${WORKERS:-$(getconf _NPROCESSORS_ONLN)}" -test.fuzzcachedir "$(go env GOCACHE)/fuzz/$(go list .)") || failed="$failed $target"
	done
done

test -n "$found" || { echo "no fuzz target matches ${RUN:-}"; exit 1; }
test -z "$failed" || { echo "failed:$failed"; exit 1; }
