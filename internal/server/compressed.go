package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/klauspost/compress/zstd"
	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
)

// body is the spec of a patch or a manifest. omnictl compresses a long one with a dictionary of its own, so the store
// keeps both the text, for us, and the frame, which omnictl must get back alone or it would update it in every sync.
type body struct {
	spec  proto.Message
	text  *string
	frame *[]byte
}

// bodyOf returns one with no frame for any other resource, and for a spec that cannot be read, which COSI reports.
func bodyOf(res *v1alpha1.Resource) body {
	var b body

	switch res.GetMetadata().GetType() {
	case omni.ConfigPatchType:
		spec := &omnipb.ConfigPatchSpec{}
		b = body{spec, &spec.Data, &spec.CompressedData}
	case omni.KubernetesManifestGroupType:
		spec := &omnipb.KubernetesManifestGroupSpec{}
		b = body{spec, &spec.Data, &spec.CompressedData}
	}

	if b.spec == nil || proto.Unmarshal(res.GetSpec().GetProtoSpec(), b.spec) != nil {
		return body{frame: new([]byte)}
	}

	return b
}

// expand adds the text to a compressed body. The same request has it in its YAML form, unless the frame is the stored one.
func expand(res, stored *v1alpha1.Resource) (err error) {
	if res.GetMetadata() == nil || res.GetSpec() == nil {
		return status.Error(codes.InvalidArgument, "a resource needs metadata and a spec")
	}

	b, old := bodyOf(res), bodyOf(stored)

	var plain struct {
		Data string `yaml:"data"`
	}

	switch {
	case len(*b.frame) == 0:
		return nil
	case bytes.Equal(*b.frame, *old.frame) && *b.text == "":
		*b.text = *old.text
	case yaml.Unmarshal([]byte(res.Spec.YamlSpec), &plain) == nil && isFrameOf(*b.frame, cmp.Or(*b.text, plain.Data)):
		*b.text = cmp.Or(*b.text, plain.Data)
	default:
		return status.Errorf(codes.Aborted, "%s: its compressed text cannot be read; send it in `data` alone", res.Metadata.Id)
	}

	res.Spec.ProtoSpec, err = proto.Marshal(b.spec)

	return err
}

// isFrameOf goes by the frame's end, which is the low half of its text's hash.
func isFrameOf(frame []byte, text string) bool {
	var header zstd.Header

	return header.Decode(frame) == nil && header.HasCheckSum && uint64(binary.LittleEndian.Uint32(frame[len(frame)-4:])) == xxhash.Sum64String(text)&0xffffffff
}

// present leaves of a compressed body only the frame, unless the caller asks for the text. Its YAML form has the text.
func present(ctx context.Context, res *v1alpha1.Resource) error {
	b := bodyOf(res)

	frame := *b.frame
	if len(frame) == 0 {
		return nil
	}

	*b.frame = nil
	text, err := yaml.Marshal(b.spec)
	if err != nil {
		return err
	}

	if len(metadata.ValueFromIncomingContext(ctx, omni.PlainTextKey)) == 0 {
		*b.text, *b.frame = "", frame
	}

	wire, err := proto.Marshal(b.spec)
	res.Spec.ProtoSpec, res.Spec.YamlSpec = wire, string(text)

	return err
}
