package record_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

func load(t testing.TB, dir string) (*record.Signer, []ed25519.PublicKey) {
	signer, err := record.LoadSigner(datadir.Dir(dir))
	require.NoError(t, err)

	key, err := record.ParseKeys([]byte(signer.PublicPEM))
	require.NoError(t, err)

	return signer, key
}

func fullWipe() *pb.Record {
	return &pb.Record{Cluster: "c", RequestedBy: "ann <a&b>", Wipe: &pb.Wipe{
		Identity: &pb.DiskIdentity{Serial: "S1"}, Mechanism: pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL, Finished: timestamppb.New(time.Unix(1000, 0)), Size: 1<<62 + 1,
	}}
}

// export returns a signed record with no white space, which protojson varies.
func export(t *testing.T, signer *record.Signer, account *pb.Record) string {
	signed, _, err := signer.Sign(account)
	require.NoError(t, err)

	text, err := record.Export(signed)
	require.NoError(t, err)

	var compact bytes.Buffer

	require.NoError(t, json.Compact(&compact, text))

	return compact.String()
}

func TestARecordVerifiesHoweverItIsFormattedAndAfterARestart(t *testing.T) {
	t.Parallel()

	dir, account := t.TempDir(), fullWipe()
	signer, _ := load(t, dir)
	text := export(t, signer, account)
	_, key := load(t, dir)

	var indented, escaped bytes.Buffer

	require.NoError(t, json.Indent(&indented, []byte(text), "", "\t"))
	json.HTMLEscape(&escaped, []byte(text))

	for _, form := range []string{text, escaped.String(), "\uFEFF" + strings.ReplaceAll(indented.String(), "\n", "\r\n")} {
		verified, err := record.VerifyExport([]byte(form), key)
		require.NoError(t, err, form)
		assert.True(t, proto.Equal(account, verified.Records[0]), form)
	}
}

func TestARecordThatWasChangedOrSignedByAnotherDoesNotVerify(t *testing.T) {
	t.Parallel()

	signer, key := load(t, t.TempDir())
	text := export(t, signer, fullWipe())

	for name, change := range map[string][2]string{
		"another disk":         {`"S1"`, `"S2"`},
		"one byte more":        {`"4611686018427387905"`, `"4611686018427387906"`},
		"a higher level":       {`"Clear"`, `"Purge"`},
		"a field less":         {`"cluster":"c",`, ``},
		"an unknown field":     {`"cluster":"c",`, `"cluster":"c","verdict":"destroyed",`},
		"a field twice":        {`"cluster":"c",`, `"cluster":"other","cluster":"c",`},
		"a field beside it":    {`{"record":`, `{"verdict":"destroyed","record":`},
		"a second record":      {`{"record":`, `{"record":{"cluster":"other"},"record":`},
		"one in another case":  {`{"record":`, `{"Record":{"cluster":"other"},"record":`},
		"something after it":   {text, text + text},
		"nothing but a record": {text, `{"record":{"wipe":{}}}`},
	} {
		require.Contains(t, text, change[0], name)

		_, err := record.VerifyExport([]byte(strings.Replace(text, change[0], change[1], 1)), key)
		assert.Error(t, err, name)
	}

	forger, _ := load(t, t.TempDir())

	forged, _, err := forger.Sign(fullWipe())
	require.NoError(t, err)

	genuine, _, err := signer.Sign(fullWipe())
	require.NoError(t, err)

	for _, forged.KeyId = range []string{forged.KeyId, genuine.KeyId} {
		exported, err := record.Export(forged)
		require.NoError(t, err)

		_, err = record.VerifyExport(exported, key)
		assert.Error(t, err)
	}
}

func TestALevelIsClaimedOnlyForAWholeDiskThatWasReadBack(t *testing.T) {
	t.Parallel()

	signer, _ := load(t, t.TempDir())

	for name, change := range map[string]func(*pb.Wipe){
		"whole":             func(*pb.Wipe) {},
		"quick":             func(w *pb.Wipe) { w.Mechanism = pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_QUICK },
		"zeroed by Talos":   func(w *pb.Wipe) { w.Mechanism = pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES },
		"not finished":      func(w *pb.Wipe) { w.Finished = nil },
		"not all read back": func(w *pb.Wipe) { w.NotRechecked = 512 },
		"a partition":       func(w *pb.Wipe) { w.Identity.PartitionUuid = "p" },
		"a hidden area":     func(w *pb.Wipe) { w.Hidden = 512 },
		"a destroyed key":   func(w *pb.Wipe) { w.Mechanism = pb.WipeMechanism_WIPE_MECHANISM_KEY_DESTROYED },
		"purged": func(w *pb.Wipe) {
			w.Mechanism, w.Erase = pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_PURGE, &pb.FirmwareErase{Purge: true}
		},
		"a lesser command": func(w *pb.Wipe) {
			w.Mechanism, w.Erase = pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_PURGE, &pb.FirmwareErase{}
		},
	} {
		account := fullWipe()
		account.Nist_800_88 = "what the caller says"
		change(account.Wipe)

		signed, _, err := signer.Sign(account)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"whole": "Clear", "purged": "Purge"}[name], signed.Record.Nist_800_88, name)
	}
}

func TestADamagedKeyIsNotReplaced(t *testing.T) {
	t.Parallel()

	dir := datadir.Dir(t.TempDir())
	require.NoError(t, dir.Write(datadir.RecordKey, "damaged"))

	_, err := record.LoadSigner(dir)
	require.ErrorContains(t, err, dir.Path(datadir.RecordKey))

	kept, err := dir.Read(datadir.RecordKey)
	require.NoError(t, err)
	assert.Equal(t, "damaged", kept)
}
