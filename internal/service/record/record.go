package record

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/printable"
)

// level returns the level of NIST SP 800-88 that a wipe meets, or none. Overwriting reaches neither remapped sectors nor spare
// flash, so it is at most Clear. A destroyed key is no Purge, since nothing shows that all its copies are gone.
func level(wipe *pb.Wipe) string {
	switch {
	case wipe.Finished == nil, wipe.NotRechecked > 0, wipe.Hidden > 0, wipe.Identity.GetPartitionUuid() != "":
		return ""
	case wipe.Mechanism == pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_PURGE && wipe.Erase.GetPurge():
		return "Purge"
	case wipe.Mechanism == pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL:
		return "Clear"
	default:
		return ""
	}
}

// Sign adds to a record the level of NIST SP 800-88 that it meets, and signs it. It also returns the text that the signature is of.
func (s *Signer) Sign(record *pb.Record) (*pb.WipeRecordSpec, []byte, error) {
	record.Nist_800_88 = level(record.Wipe)
	text, err := signedText(record)

	return &pb.WipeRecordSpec{Record: record, Signature: ed25519.Sign(s.key, text), KeyId: s.keyID()}, text, err
}

func (s *Signer) keyID() string { return keyID(s.key[ed25519.SeedSize:]) }

func signedText(message proto.Message) ([]byte, error) {
	text, err := protojson.Marshal(message)
	if err != nil {
		return nil, err
	}

	return canonical(text)
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)

	return hex.EncodeToString(sum[:])
}

// canonical spells JSON with sorted keys and no white space, so that reformatting a record does not break it.
func canonical(text []byte) ([]byte, error) {
	var (
		value  any
		buffer bytes.Buffer
	)

	if err := json.Unmarshal(text, &value); err != nil {
		return nil, err
	}

	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)

	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// Export returns a record as Verify takes it.
func Export(spec *pb.WipeRecordSpec) ([]byte, error) {
	text, err := protojson.Marshal(spec)

	return printable.Escaped(text), err
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// verifyRecord returns an exported record and its digest, if one of the keys signed all of it, fields of later versions included.
func verifyRecord(exported []byte, keys []ed25519.PublicKey) (*pb.Record, string, error) {
	var spec pb.WipeRecordSpec

	text, err := verifySigned(exported, "record", &spec, keys)
	if err == nil && spec.Record.GetWipe() == nil {
		err = errNoRecord
	}

	if err != nil {
		return nil, "", err
	}

	return spec.Record, digest(text), nil
}

var errNoRecord = errors.New("it is not a record as `cleanslate record export` prints one")

// signed is a message of three fields: its content, a signature and the ID of the key.
type signed interface {
	proto.Message
	GetSignature() []byte
	GetKeyId() string
}

// verifySigned reads a signed message, and returns the text of its content.
func verifySigned(exported []byte, content string, into signed, keys []ed25519.PublicKey) ([]byte, error) {
	var fields map[string]json.RawMessage

	// The first parser refuses a field that is given twice, which could show a reader one value and have another signed.
	err := errors.Join(protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(exported, into), json.Unmarshal(exported, &fields))
	if err != nil || fields[content] == nil || len(fields) != 3 {
		return nil, errNoRecord
	}

	named := slices.IndexFunc(keys, func(key ed25519.PublicKey) bool { return keyID(key) == into.GetKeyId() })
	if named < 0 {
		return nil, fmt.Errorf("it names another key, %.16s; get that server's with `cleanslate record key`", into.GetKeyId())
	}

	text, err := canonical(fields[content])
	if err != nil || !ed25519.Verify(keys[named], text, into.GetSignature()) {
		return nil, fmt.Errorf("its signature does not fit: the %s was changed after it was signed", content)
	}

	return text, nil
}

// ID names the record of a cluster's wipe, or of a free machine's, after what makes it unique.
func ID(cluster string, unique []byte) string {
	return cmp.Or(cluster, "wipe") + "-" + digest(unique)[:12]
}
