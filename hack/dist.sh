#!/bin/sh
# Builds the release archives into dist/. VERSION and PLATFORMS override the checkout's tag and the four platforms.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}

case $version in
*[!A-Za-z0-9._+-]*)
	echo "VERSION may have only letters, digits and . _ + -" >&2
	exit 1
	;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build OS ARCH PROGRAM FILE
build() {
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -tags grpcnotrace -trimpath -ldflags "-s -w -X cleanslate.dev/cleanslate/internal/version.linked=$version" -o "$4" "./cmd/$3"
}

for arch in amd64 arm64; do
	build linux $arch cleanslate-wipe "$work/cleanslate-wipe-linux-$arch"
done

mkdir "$work/dist"

for platform in $platforms; do
	os=${platform%/*} arch=${platform#*/}
	name=cleanslate-$version-$os-$arch
	echo "$name"

	mkdir "$work/$name"
	build "$os" "$arch" cleanslate "$work/$name/cleanslate"
	cp -R "$work"/cleanslate-wipe-linux-* README.md CHANGELOG.md CONTRIBUTING.md docs examples protos "$work/$name"

	if [ "$os" = linux ]; then
		build "$os" "$arch" cleanslate-lab "$work/$name/cleanslate-lab"
		ln -s "cleanslate-wipe-linux-$arch" "$work/$name/cleanslate-wipe"
		cp hack/cleanslate.service "$work/$name"
	fi

	tar -C "$work" --owner=0 --group=0 -czf "$work/dist/$name.tar.gz" "$name"
done

(cd "$work/dist" && sha256sum ./*.tar.gz | sed 's| \./| |' >SHA256SUMS)

rm -rf dist
mv "$work/dist" dist
